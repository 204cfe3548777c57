#include "predict/pattern/graphs.h"

#define CANDIDATE_CAPTURES 64 /* a launch is compared with this many of the latest captures */

const struct capture *graphs_capture(const struct graphs *graphs, uint32_t call)
{
    return model_op(graphs->model, call)->shape->op == TRACE_OP_GRAPH_LAUNCH
               ? index_find(graphs->capture_of, (struct key){call, 0, 0}, graphs->captures)
               : NULL;
}

const GArray *graphs_calls(const struct graphs *graphs, uint32_t call)
{
    const struct capture *capture = graphs_capture(graphs, call);
    return capture ? capture->calls : NULL;
}

/* A launch's work, and which of it has been matched. */
struct launch_work {
    const struct trace *trace;
    const struct trace_call *call;
    bool *is_taken;
    uint32_t first_free;
};

/* The earliest work that is left: a kernel of this name, or with NULL any work. */
static const struct trace_work *take_work(struct launch_work *launch, const char *kernel)
{
    while (launch->first_free < launch->call->work_count && launch->is_taken[launch->first_free])
        launch->first_free++;
    for (uint32_t i = launch->first_free; i < launch->call->work_count; i++) {
        const struct trace_work *work = trace_call_work(launch->trace, launch->call, i);
        if (launch->is_taken[i] ||
            (kernel && trace_work_shape(launch->trace, work)->name != kernel))
            continue;
        launch->is_taken[i] = true;
        return work;
    }
    return NULL;
}

/* Kernels are matched first, because the driver may run a copy or memset as a kernel of its own. */
const struct trace_work **graphs_match(const struct model *model, const struct capture *capture,
                                       uint32_t call)
{
    if (model_call(model, call)->work_count != capture->work_count)
        return NULL;
    g_autofree bool *is_taken = g_new0(bool, capture->work_count);
    g_autofree const struct trace_work **works =
        g_new0(const struct trace_work *, capture->calls->len);
    struct launch_work launch = {model->trace, model_call(model, call), is_taken, 0};
    for (guint i = 0; i < capture->calls->len; i++) {
        const struct trace_shape *shape = model_op(model, *AT(capture->calls, uint32_t, i))->shape;
        if (shape->op == TRACE_OP_LAUNCH && !(works[i] = take_work(&launch, shape->kernel)))
            return NULL;
    }
    for (guint i = 0; i < capture->calls->len; i++)
        if (!works[i] &&
            trace_op_makes_work(model_op(model, *AT(capture->calls, uint32_t, i))->shape->op))
            works[i] = take_work(&launch, NULL);
    return g_steal_pointer(&works);
}

/* A graph can be updated to use other buffers, which shows once the captured ones are gone. */
static bool has_live_buffers(const struct model *model, const struct capture *capture,
                             uint32_t launch)
{
    FOR_EACH(uint32_t, call, capture->calls) {
        const struct op *op = model_op(model, *call);
        for (uint32_t i = 0; i < op->operand_count; i++)
            if (buffer_end_call(model_buffer(model, model_operand(model, op, i)->buffer)) < launch)
                return false;
    }
    return true;
}

static bool fits(const struct graphs *graphs, uint32_t index, uint32_t launch)
{
    const struct capture *capture = AT(graphs->captures, struct capture, index);
    if (capture->end_call > launch || !capture->work_count)
        return false;
    g_autofree const struct trace_work **works = graphs_match(graphs->model, capture, launch);
    return works && has_live_buffers(graphs->model, capture, launch);
}

/* Graphs that look alike, such as those for two halves of a double buffer, are taken to be first
 * launched in the order in which they were captured. */
static uint32_t choose_capture(const struct graphs *graphs, uint32_t launch)
{
    uint32_t latest = NONE;
    for (uint32_t i = excess(graphs->captures->len, CANDIDATE_CAPTURES); i < graphs->captures->len;
         i++) {
        if (!fits(graphs, i, launch))
            continue;
        if (!AT(graphs->captures, struct capture, i)->is_launched)
            return i;
        latest = i;
    }
    return latest;
}

static void follow_launch(struct graphs *graphs, GHashTable *by_handle, uint32_t launch)
{
    struct key handle = {model_op(graphs->model, launch)->shape->handle, 0, 0};
    uint32_t index = index_get(by_handle, handle);
    if (index == NONE || !fits(graphs, index, launch))
        index = choose_capture(graphs, launch);
    if (index == NONE)
        return;
    index_set(by_handle, handle, index);
    index_set(graphs->capture_of, (struct key){launch, 0, 0}, index);
    AT(graphs->captures, struct capture, index)->is_launched = true;
}

/* `open` is the capture that the call's thread is making, or NONE. */
static void follow_capturing(struct graphs *graphs, uint32_t *open, uint32_t call)
{
    const struct op *op = model_op(graphs->model, call);

    if (op_begins_capture(op))
        *open = array_add(graphs->captures,
                          &(struct capture){ARRAY_OF(uint32_t), op->stream, NONE, 0, false});
    if (*open == NONE)
        return;
    struct capture *capture = AT(graphs->captures, struct capture, *open);
    if (op_joins_capture(op)) {
        array_add(capture->calls, &call);
        capture->work_count += trace_op_makes_work(op->shape->op);
    }
    if (op_ends_capture(op)) {
        capture->end_call = call;
        *open = NONE;
    }
}

struct graphs *graphs_find(const struct model *model)
{
    struct graphs *graphs = NEW_STRUCT(struct graphs, model, ARRAY_OF(struct capture), index_new());
    g_autoptr(GHashTable) by_handle = index_new();
    g_autofree uint32_t *open = new_nones(model->thread_count);
    for (uint32_t call = 0; model->counts.has_graphs && call < model->trace->calls->len; call++) {
        const struct op *op = model_op(model, call);
        if (op->ran && op->shape->op == TRACE_OP_GRAPH_LAUNCH)
            follow_launch(graphs, by_handle, call);
        else if (!op->shape->result)
            follow_capturing(graphs, &open[op->thread], call);
    }
    return graphs;
}

void graphs_free(struct graphs *graphs)
{
    FOR_EACH(struct capture, capture, graphs->captures)
        g_array_unref(capture->calls);
    g_array_unref(graphs->captures);
    g_hash_table_unref(graphs->capture_of);
    g_free(graphs);
}
