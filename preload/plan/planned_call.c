#include "preload/plan/planned_call.h"

#include <errno.h>

#include "preload/plan/internal.h"
#include "preload/plan/stream_gate.h"

static enum trace_op op_of(const struct planned_call *planned)
{
    return hook_rows[planned->call->id].op;
}

bool planned_call_begin_preview(struct planned_call *planned)
{
    if (op_of(planned) == TRACE_OP_COPY || allocations_want_prefetches())
        planned->call->preview = PREVIEW_FOR_PLAN;
    return planned->call->preview;
}

void planned_call_enter_stream(struct planned_call *planned, uint64_t stream)
{
    planned->ticket =
        gate_enter_for(op_of(planned), stream ? stream : planned->call->default_stream);
}

void planned_call_prepare(struct planned_call *planned)
{
    struct call *call = planned->call;
    if (op_of(planned) == TRACE_OP_ALLOC)
        span_note_allocation();
    if (op_of(planned) == TRACE_OP_COPY)
        copies_prepare(planned);
    else if (op_of(planned) == TRACE_OP_ALLOC)
        unregister_stale(); /* the driver may reuse a stale registration's addresses */
    else if (call->preview && !(call->flags & TRACE_CALL_CAPTURED))
        for (size_t i = 0; i < call->region_count && i < COUNT_OF(call->first_regions); i++)
            allocations_prefetch(call->first_regions[i].address, (CUstream)call->stream);
}

bool planned_call_end(struct planned_call *planned)
{
    enum trace_op op = op_of(planned);
    int driver_errno = errno;
    bool repeats = op == TRACE_OP_COPY && copies_finish(planned);
    if (op == TRACE_OP_COPY || (op >= TRACE_OP_STREAM_QUERY && op <= TRACE_OP_STREAM_SYNC) ||
        (op >= TRACE_OP_EVENT_QUERY && op <= TRACE_OP_DEVICE_SYNC))
        allocations_note_cpu_access();
    if (op == TRACE_OP_FREE || op == TRACE_OP_COPY || op == TRACE_OP_STREAM_SYNC ||
        op == TRACE_OP_EVENT_SYNC || op == TRACE_OP_DEVICE_SYNC)
        span_extend();
    if (planned->ticket)
        gate_leave(planned->ticket);
    call_forget_preview(planned->call);
    errno = driver_errno;
    if (!repeats && (planned->result != CUDA_ERROR_OUT_OF_MEMORY || !allocations_drop_spares()))
        return false;
    *planned = (struct planned_call){.call = planned->call, .next = planned->next};
    return true;
}

void plan_before_context_ends(void)
{
    unregister_pages(ALL_ADDRESSES);
    allocations_drop_spares();
}
