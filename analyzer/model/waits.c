#include "model/waits.h"

/* When the work issued so far will have finished. */
struct horizon {
    uint64_t *stream_ns, *event_ns;
    uint64_t device_ns[TRACE_MAX_DEVICES];
    uint64_t legacy_ns[TRACE_MAX_DEVICES];
    uint64_t blocking_ns[TRACE_MAX_DEVICES]; /* the streams that the legacy stream waits for */
};

static uint64_t ready_ns(const struct horizon *horizon, const struct stream *stream, uint32_t index)
{
    uint64_t barrier_ns = stream->is_legacy         ? horizon->blocking_ns[stream->device]
                          : stream->is_non_blocking ? 0
                                                    : horizon->legacy_ns[stream->device];
    return MAX(horizon->stream_ns[index], barrier_ns);
}

static void raise_to(uint64_t *time_ns, uint64_t later_ns)
{
    *time_ns = MAX(*time_ns, later_ns);
}

static void advance(struct horizon *horizon, const struct stream *stream, uint32_t index,
                    uint64_t end_ns)
{
    raise_to(&horizon->stream_ns[index], end_ns);
    raise_to(&horizon->device_ns[stream->device], end_ns);
    if (stream->is_legacy)
        raise_to(&horizon->legacy_ns[stream->device], end_ns);
    if (!stream->is_non_blocking)
        raise_to(&horizon->blocking_ns[stream->device], end_ns);
}

/* A call that returned before the work finished cannot have been waiting for it. */
static uint64_t wait_until(const struct trace_call *call, uint64_t done_ns)
{
    if (done_ns > call->end_ns + CLOCK_TOLERANCE_NS)
        return 0;
    return excess(MIN(done_ns, call->end_ns), call->start_ns);
}

static uint64_t follow_call(const struct model *model, struct horizon *horizon, uint32_t index)
{
    const struct trace_call *call = model_call(model, index);
    const struct op *op = model_op(model, index);
    const struct stream *stream = AT(model->streams, struct stream, op->stream);
    uint64_t stream_ready_ns = ready_ns(horizon, stream, op->stream);
    struct interval own = trace_call_gpu_time(model->trace, call);
    advance(horizon, stream, op->stream, own.end_ns);
    switch (op->shape->op) {
    case TRACE_OP_COPY:
        return wait_until(call,
                          own.start_ns ? MIN(stream_ready_ns, own.start_ns) : stream_ready_ns);
    case TRACE_OP_FREE:
        return op_is_async(op) ? 0 : wait_until(call, horizon->device_ns[op->shape->device]);
    case TRACE_OP_EVENT_RECORD:
        horizon->event_ns[op->event] = stream_ready_ns;
        return 0;
    case TRACE_OP_STREAM_WAIT:
        advance(horizon, stream, op->stream, horizon->event_ns[op->event]);
        return 0;
    default:
        return op_is_sync(op) ? call->end_ns - call->start_ns : 0;
    }
}

void waits_measure(struct model *model)
{
    g_autofree uint64_t *stream_ns = g_new0(uint64_t, model->streams->len);
    g_autofree uint64_t *event_ns = g_new0(uint64_t, model->event_count);
    struct horizon horizon = {.stream_ns = stream_ns, .event_ns = event_ns};
    model->wait_ns = g_new0(uint64_t, model->trace->calls->len);
    for (uint32_t i = 0; i < model->trace->calls->len; i++)
        if (op_ran(model_op(model, i)))
            model->wait_ns[i] = follow_call(model, &horizon, i);
}
