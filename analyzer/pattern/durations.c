/* Gives each call's GPU work the duration that its stand-in must have. */
#include "pattern/passes.h"

struct filling {
    struct interval time;
    uint32_t call;
};

static uint64_t gpu_number(const struct pattern *pattern, const char *name)
{
    const char *text = trace_gpu_fact(pattern->model->trace, pattern->device, name);
    return text ? g_ascii_strtoull(text, NULL, 10) : 0;
}

static int by_end(gconstpointer a, gconstpointer b)
{
    const struct filling *x = a, *y = b;
    return COMPARE(x->time.end_ns, y->time.end_ns);
}

/* Kernels that each fill the GPU take turns on it, even where their timestamps overlap. */
static void remove_queueing(const struct pattern *pattern, uint64_t *work_ns)
{
    const struct model *model = pattern->model;
    uint64_t capacity =
        gpu_number(pattern, "multiprocessors") * gpu_number(pattern, "threads_per_multiprocessor");
    g_autoptr(GArray) kernels = ARRAY_OF(struct filling);
    FOR_EACH(struct trace_work, work, model->trace->works) {
        const struct trace_work_shape *shape = trace_work_shape(model->trace, work);
        if (capacity && shape->threads >= capacity && shape->device == pattern->device &&
            !shape->in_graph && work->end_ns && work->call != NONE)
            array_add(kernels, &(struct filling){{work->start_ns, work->end_ns}, work->call});
    }
    g_array_sort(kernels, by_end);
    uint64_t free_ns = 0;
    FOR_EACH(struct filling, kernel, kernels) {
        work_ns[kernel->call] = kernel->time.end_ns - MAX(kernel->time.start_ns, free_ns);
        free_ns = kernel->time.end_ns;
    }
}

uint64_t *pattern_measure_work(const struct pattern *pattern)
{
    const struct model *model = pattern->model;
    uint64_t *work_ns = g_new(uint64_t, model->trace->calls->len);
    g_autofree uint64_t *last_at_site_ns = g_new0(uint64_t, model->sites->len);
    for (uint32_t i = 0; i < model->trace->calls->len; i++) {
        struct interval time = trace_call_gpu_time(model->trace, model_call(model, i));
        uint64_t *last_ns = &last_at_site_ns[model_op(model, i)->site];
        if (time.end_ns) /* work with no timing lasts as long as its site's did before */
            *last_ns = time.end_ns - time.start_ns;
        work_ns[i] = *last_ns;
    }
    remove_queueing(pattern, work_ns);
    return work_ns;
}
