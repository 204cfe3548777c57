#include "call.h"

#include <errno.h>

#include "deep/deep.h"
#include "driver.h"
#include "guard.h"
#include "kernel_layout.h"
#include "placement.h"
#include "session.h"
#include "stack.h"

#define REGION_BYTES (5 * TRACE_VARINT_BYTES)

bool call_begin(struct call *call, enum hook_id id, enum hook_variant variant)
{
    if (guard_inside)
        return false;
    guard_inside = true;
    /* Before the call, because from its return on a handle may mean another kernel. */
    if (hook_rows[id].op == TRACE_OP_UNLOAD)
        kernel_layout_forget_all();
    int program_errno = errno;
    uint64_t stream = variant == HOOK_PER_THREAD ? TRACE_STREAM_PER_THREAD : TRACE_STREAM_LEGACY;
    memset(call, 0, offsetof(struct call, first_regions));
    call->id = id;
    call->default_stream = call->stream = stream;
    if (session_is_recording() && hook_rows[id].op != TRACE_OP_UNRECORDED)
        call->lane = lane_current();
    if (call->lane) {
        if (deep_is_on)
            deep_before(call);
        call->start_ns = clock_now_ns();
        placement_prepare(call);
    }
    errno = call->program_errno = program_errno;
    return true;
}

bool call_begin_preview(struct call *call)
{
    call->preview = call->lane && deep_is_on ? PREVIEW_FOR_DEEP : PREVIEW_NONE;
    return call->preview;
}

void call_end_preview(struct call *call)
{
    call->preview = PREVIEW_NONE;
    call->start_ns = clock_now_ns();
}

void call_forget_preview(struct call *call)
{
    call->preview = PREVIEW_NONE;
    call->region_count = call->flags = 0;
    call->kernel = NULL;
}

bool call_returned(struct call *call, CUresult result)
{
    call->program_errno = errno;
    call->result = result;
    if (!call->lane)
        return false;
    call->end_ns = clock_now_ns();
    call->regions = TRACE_ENCODER(call->lane->body);
    return result == CUDA_SUCCESS || result == CUDA_ERROR_NOT_READY;
}

void call_add_regions(struct call *call, const struct trace_region *regions, size_t count)
{
    if (!call->preview && call->regions.capacity - call->regions.used < count * REGION_BYTES) {
        call->flags |= TRACE_CALL_PARTIAL;
        return;
    }
    for (size_t i = 0; i < count; i++) {
        if (!call->preview)
            trace_put_region(&call->regions, regions[i]);
        if (call->region_count++ < COUNT_OF(call->first_regions))
            call->first_regions[call->region_count - 1] = regions[i];
    }
}

/* A shape is all that a call has in common with its repeats: everything but its times. */
static uint32_t define_shape(struct call *call)
{
    const struct hook_row *row = &hook_rows[call->id];
    CUdevice device = 0;
    driver.current_device(&device);
    struct stack stack;
    stack_capture(&stack);
    uint64_t fields[] = {row->op,      (uint64_t)call->result, call->flags, (uint64_t)device,
                         call->stream, call->handle,           call->value};
    uint64_t hash = stack.hash + call->id + (call->kernel ? call->kernel->name_hash : 0);
    call->site_hash = hash;
    hash = hash_bytes(fields, sizeof(fields), hash);
    hash = hash_bytes(call->regions.bytes, call->regions.used, hash);
    uint32_t slot;
    if (slots_find(&call->lane->call_shapes, hash, &slot))
        return slot;

    uint32_t stack_slot = stack_define(call->lane, &stack);
    const char *kernel = call->kernel ? call->kernel->name : "";
    struct trace_encoder out = TRACE_ENCODER(call->lane->head);
    trace_put(&out, slot);
    trace_put(&out, stack_slot);
    for (size_t i = 0; i < COUNT_OF(fields); i++)
        trace_put(&out, fields[i]);
    trace_put_string(&out, row->name);
    trace_put_string(&out, row->runtime_name);
    trace_put_bytes(&out, kernel, strnlen(kernel, LANE_NAME_BYTES));
    lane_write(call->lane, TRACE_RECORD_CALL_SHAPE, &out, &call->regions);
    return slot;
}

static void write_call(struct call *call)
{
    struct lane *lane = call->lane;
    uint32_t slot = define_shape(call);
    uint64_t resume_ns = clock_now_ns();
    struct trace_encoder out = TRACE_ENCODER(lane->head);
    trace_put(&out, slot);
    trace_put(&out, call->start_ns - lane->call_ns);
    trace_put(&out, call->end_ns - call->start_ns);
    trace_put(&out, resume_ns - call->end_ns);
    lane->call_ns = resume_ns;
    lane_write(lane, TRACE_RECORD_CALL, &out, NULL);
    placement_write(call);
    if (deep_is_on)
        deep_after(call);
    atomic_fetch_add_explicit(lane->call_count, 1, memory_order_relaxed);
}

CUresult call_end(struct call *call)
{
    if (call->lane)
        write_call(call);
    else /* this may have been cuInit, and CUPTI should start before any context does */
        session_is_recording();
    guard_inside = false;
    errno = call->program_errno;
    return call->result;
}
