/* Builds the model by following the trace's calls in order. */
#include "model/model.h"

#include "model/addresses.h"
#include "model/caveats.h"
#include "model/engines.h"
#include "model/handles.h"
#include "model/paging.h"
#include "model/probes.h"
#include "model/reach.h"
#include "model/sites.h"
#include "model/touches.h"
#include "model/waits.h"

/* A shape means the same operation until a buffer or a stream comes or goes. */
struct cached_op {
    uint32_t op, epoch;
};

static bool changes_meanings(const struct op *op)
{
    enum trace_op kind = op->shape->op;
    return kind == TRACE_OP_ALIAS || kind == TRACE_OP_STREAM_CREATE ||
           ((kind == TRACE_OP_ALLOC || kind == TRACE_OP_FREE) && op->part_count);
}

static void resolve_calls(struct model *model)
{
    const struct trace *trace = model->trace;
    struct site_finder *sites = site_finder_new(model);
    struct addresses *addresses = addresses_new(model);
    g_autoptr(GHashTable) handles = index_new();
    g_autofree struct cached_op *cache = g_new0(struct cached_op, trace->shapes->len);
    uint32_t epoch = 1;
    for (uint32_t i = 0; i < trace->calls->len; i++) {
        uint32_t shape = model_call(model, i)->shape;
        if (cache[shape].epoch != epoch) {
            struct op op = {.shape = AT(trace->shapes, struct trace_shape, shape)};
            op.site = site_finder_find(sites, op.shape);
            handles_resolve(model, handles, &op);
            addresses_resolve(addresses, &op, i);
            cache[shape] = (struct cached_op){array_add(model->ops, &op), epoch};
            epoch += changes_meanings(&op);
        }
        model->call_ops[i] = cache[shape].op;
    }
    addresses_finish(addresses);
    site_finder_free(sites);
}

static void mark_use(struct buffer *buffer, enum trace_op kind, uint32_t call)
{
    buffer->in_kernel |= kind == TRACE_OP_LAUNCH;
    buffer->copied |= kind == TRACE_OP_COPY;
    buffer->prefetched |= kind == TRACE_OP_PREFETCH;
    if (trace_op_makes_work(kind))
        buffer->last_use = call;
}

static void mark_uses(struct model *model)
{
    FOR_EACH(struct buffer, buffer, model->buffers)
        buffer->last_use = NONE;
    for (uint32_t call = 0; call < model->trace->calls->len; call++) {
        const struct op *op = model_op(model, call);
        for (uint32_t i = 0; i < op->part_count; i++)
            mark_use(model_buffer(model, model_part(model, op, i)->buffer), op->shape->op, call);
    }
}

static bool belongs_to_run(const struct op *op)
{
    return op_ran(op) && (op->part_count || trace_op_makes_work(op->shape->op) || op_is_sync(op));
}

static void measure_run(struct model *model)
{
    for (uint32_t i = 0; i < model->trace->calls->len; i++) {
        if (!belongs_to_run(model_op(model, i)))
            continue;
        model->first_call = model->end_call ? model->first_call : i;
        model->end_call = i + 1;
    }
    /* Threads overlap, so each moment is counted once, as that of the first call to cover it. */
    uint64_t reached_ns = model->end_call ? model_call(model, model->first_call)->start_ns : 0;
    for (uint32_t i = model->first_call; i < model->end_call; i++) {
        const struct trace_call *call = model_call(model, i);
        bool is_setup = op_is_setup(model_op(model, i));
        model->run_ns += excess(is_setup ? call->start_ns : call->end_ns, reached_ns);
        reached_ns = MAX(reached_ns, call->end_ns + call->own_ns);
    }
}

static void count_launches(struct model *model)
{
    for (uint32_t i = 0; i < model->trace->calls->len; i++) {
        const struct op *op = model_op(model, i);
        if (!op_ran(op) || op->shape->op != TRACE_OP_LAUNCH)
            continue;
        model->launches++;
        model->untimed_launches += !trace_call_gpu_time(model->trace, model_call(model, i)).end_ns;
    }
}

static bool has_timings(const struct model *model)
{
    if (model->untimed_launches > model->launches / 2)
        return false;
    FOR_EACH(struct trace_work, work, model->trace->works)
        if (work->end_ns)
            return true;
    FOR_EACH(struct op, op, model->ops)
        if (op_ran(op) && trace_op_makes_work(op->shape->op))
            return false;
    /* The program gave the GPU nothing to do, which only a whole recording can show. */
    return trace_is_complete(model->trace) && !trace_fact(model->trace, TRACE_FACT_NO_TIMINGS);
}

struct model *model_build(struct trace *trace)
{
    struct model *model = g_new(struct model, 1);
    *model = (struct model){.trace = trace,
                            .sites = ARRAY_OF(struct site),
                            .buffers = ARRAY_OF(struct buffer),
                            .streams = ARRAY_OF(struct stream),
                            .ops = ARRAY_OF(struct op),
                            .parts = ARRAY_OF(struct part),
                            .call_ops = g_new(uint32_t, trace->calls->len),
                            .notes = g_ptr_array_new_with_free_func(g_free)};
    resolve_calls(model);
    mark_uses(model);
    reach_estimate(model);
    probes_discount(model);
    measure_run(model);
    model->run_ns += probes_hidden_ns(model);
    count_launches(model);
    model->has_timings = has_timings(model);
    waits_measure(model);
    engines_describe(model);
    paging_attribute(model);
    touches_build(model);
    caveats_describe(model);
    return model;
}

void model_free(struct model *model)
{
    GArray *arrays[] = {model->sites, model->buffers, model->streams,
                        model->ops,   model->parts,   model->episodes};
    for (size_t i = 0; i < G_N_ELEMENTS(arrays); i++)
        g_array_unref(arrays[i]);
    g_ptr_array_unref(model->notes);
    touches_free(model->touches);
    g_free(model->is_probed);
    g_free(model->call_ops);
    g_free(model->wait_ns);
    g_free(model->anchors);
    g_free(model);
}
