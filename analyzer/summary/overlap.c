/* Measures, from GPU timestamps, how much of the copies' time kernels were running too. */
#include "summary/parts.h"

struct busy {
    uint64_t start_ns, end_ns;
    uint32_t device;
    bool is_kernel;
};

/* The length of a union of intervals that arrive by start time. */
struct cover {
    uint64_t length_ns, reached_ns;
};

static void extend(struct cover *cover, const struct busy *busy)
{
    cover->length_ns += excess(busy->end_ns, MAX(busy->start_ns, cover->reached_ns));
    cover->reached_ns = MAX(cover->reached_ns, busy->end_ns);
}

static int by_device_and_start(gconstpointer a, gconstpointer b)
{
    const struct busy *x = a, *y = b;
    return x->device != y->device ? COMPARE(x->device, y->device)
                                  : COMPARE(x->start_ns, y->start_ns);
}

static GArray *collect(const struct trace *trace)
{
    GArray *all = ARRAY_OF(struct busy);
    FOR_EACH(struct trace_work, work, trace->works) {
        const struct trace_work_shape *shape = trace_work_shape(trace, work);
        struct busy busy = {work->start_ns, work->end_ns, shape->device,
                            shape->kind == TRACE_WORK_KERNEL};
        if (work->end_ns &&
            (busy.is_kernel || direction_crosses_bus(direction_between(shape->to, shape->from))))
            array_add(all, &busy);
    }
    g_array_sort(all, by_device_and_start);
    return all;
}

void summarize_overlap(struct summary *summary)
{
    g_autoptr(GArray) all = collect(summary->model->trace);
    for (guint i = 0; i < all->len;) {
        uint32_t device = AT(all, struct busy, i)->device;
        struct cover copies = {0}, kernels = {0}, either = {0};
        for (; i < all->len && AT(all, struct busy, i)->device == device; i++) {
            const struct busy *busy = AT(all, struct busy, i);
            extend(busy->is_kernel ? &kernels : &copies, busy);
            extend(&either, busy);
        }
        struct overlap gpu = {device, copies.length_ns, kernels.length_ns,
                              copies.length_ns + kernels.length_ns - either.length_ns,
                              MIN(copies.length_ns, kernels.length_ns)};
        array_add(summary->overlaps, &gpu);
        summary->overlap.copy_ns += gpu.copy_ns;
        summary->overlap.kernel_ns += gpu.kernel_ns;
        summary->overlap.overlapped_ns += gpu.overlapped_ns;
        summary->overlap.possible_ns += gpu.possible_ns;
    }
}
