/* Describes which stream, event or other handle a call is about. */
#include "preload/record/describe.h"
#include "preload/record/graph_captures.h"

/* Until the program first captures a graph, no call pays for cuStreamIsCapturing. */
static bool is_capturing(uint64_t stream)
{
    CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
    return stream != TRACE_STREAM_LEGACY && graph_captures_were_ever_open() &&
           driver.is_capturing((CUstream)stream, &status) == CUDA_SUCCESS &&
           status != CU_STREAM_CAPTURE_STATUS_NONE;
}

struct call *on_stream(struct call *call, CUstream stream)
{
    call->stream = stream ? (uintptr_t)stream : call->default_stream;
    call->flags |= TRACE_CALL_ASYNC | (is_capturing(call->stream) ? TRACE_CALL_CAPTURED : 0);
    return call;
}

void note_handle(struct call *call, const void *handle, uint64_t value)
{
    call->handle = (uintptr_t)handle;
    call->value = value;
}

struct call *hides_order(struct call *call)
{
    call->flags |= TRACE_CALL_HIDDEN_ORDER;
    return call;
}

void note_stream_value(struct call *call, CUstream stream, CUdeviceptr address, size_t size)
{
    note_region(hides_order(on_stream(call, stream)), TRACE_MEMORY_UNKNOWN, address, size);
}

void note_green_stream(struct call *call, CUstream stream, unsigned flags)
{
    note_handle(hides_order(call), stream, flags);
    call->names_device =
        driver.stream_device && driver.stream_device(stream, &call->device) == CUDA_SUCCESS;
}

void note_context(struct call *call, CUcontext context)
{
    if (!context)
        return;
    note_handle(call, context, 0);
    call->names_device =
        driver.context_device && driver.context_device(&call->device, context) == CUDA_SUCCESS;
    if (!call->names_device)
        hides_order(call);
}
