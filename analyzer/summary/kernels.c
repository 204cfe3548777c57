/* Groups kernels by name and launch site. */
#include "summary/parts.h"
#include "symbols/names.h"

struct grouping {
    struct summary *summary;
    GHashTable *index;
    const uint32_t *buffer_rows;
};

static void add_buffers(const struct grouping *grouping, struct kernel_row *row,
                        const struct op *op)
{
    for (uint32_t i = 0; i < op->part_count; i++) {
        uint32_t wanted =
            grouping->buffer_rows[model_part(grouping->summary->model, op, i)->buffer];
        bool known = false;
        FOR_EACH(uint32_t, listed, row->buffer_rows)
            known |= *listed == wanted;
        if (!known)
            array_add(row->buffer_rows, &wanted);
    }
}

static void add_kernel(const struct grouping *grouping, const char *name, const struct op *op,
                       const struct trace_work *work)
{
    struct kernel_row fresh = {.site = op ? op->site : NONE, .min_ns = UINT64_MAX};
    struct kernel_row *row =
        index_item(grouping->index, (struct key){(uintptr_t)name, fresh.site, 0},
                   grouping->summary->kernels, &fresh);
    if (!row->count++) {
        row->name = name_demangle(name);
        row->short_name = name_shorten(name);
        row->buffer_rows = ARRAY_OF(uint32_t);
    }
    if (op)
        add_buffers(grouping, row, op);
    if (!work || !work->end_ns)
        return;
    uint64_t took_ns = work->end_ns - work->start_ns;
    row->timed_count++;
    row->gpu_ns += took_ns;
    row->min_ns = MIN(row->min_ns, took_ns);
    row->max_ns = MAX(row->max_ns, took_ns);
}

static int by_time_then_count(gconstpointer a, gconstpointer b)
{
    const struct kernel_row *x = a, *y = b;
    return x->gpu_ns != y->gpu_ns ? COMPARE(y->gpu_ns, x->gpu_ns) : COMPARE(y->count, x->count);
}

void summarize_kernels(struct summary *summary, const uint32_t *buffer_rows)
{
    const struct model *model = summary->model;
    g_autoptr(GHashTable) index = index_new();
    struct grouping grouping = {summary, index, buffer_rows};
    FOR_EACH(struct trace_work, work, model->trace->works) {
        const struct trace_work_shape *shape = trace_work_shape(model->trace, work);
        if (shape->kind == TRACE_WORK_KERNEL && summary_counts_work(model, work))
            add_kernel(&grouping, shape->name,
                       work->call == NONE ? NULL : model_op(model, work->call), work);
    }
    for (uint32_t i = 0; i < model->trace->calls->len; i++) {
        const struct op *op = model_op(model, i);
        if (op_ran(op) && op->shape->op == TRACE_OP_LAUNCH && !model_call(model, i)->work_count)
            add_kernel(&grouping, op->shape->kernel, op, NULL);
    }
    g_array_sort(summary->kernels, by_time_then_count);
}
