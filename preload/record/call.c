#include "preload/record/call.h"

#include <errno.h>

#include "preload/cupti/activity.h"
#include "preload/deep/deep.h"
#include "preload/intercept/driver.h"
#include "preload/labels/phases.h"
#include "preload/labels/python_caller.h"
#include "preload/record/clock.h"
#include "preload/record/collection.h"
#include "preload/record/graph_captures.h"
#include "preload/record/kernel_layout.h"
#include "preload/record/out_of_memory.h"
#include "preload/record/session.h"
#include "preload/record/stack.h"
#include "preload/watch/watch.h"

#define REGION_BYTES (5 * TRACE_VARINT_BYTES)

static void choose_writer(struct call *call)
{
    enum trace_op op = hook_rows[call->id].op;
    if (!session_is_recording() || op == TRACE_OP_UNRECORDED)
        return;
    enum collection_state collection = collection_update();
    call->is_outside_collection = collection != COLLECTION_ON;
    if (!call->is_outside_collection ||
        (collection == COLLECTION_SUSPENDED && trace_op_defines_handles(op)))
        call->writer = writer_for_thread();
    if (call->writer && !call->is_outside_collection)
        phases_write_pending(call->writer);
}

HOT_PATH bool call_begin(struct call *call, enum hook_id id, enum hook_variant variant)
{
    if (inside_memspy)
        return false;
    inside_memspy = true;
    /* This cannot wait: once the unload returns, another thread may get the same kernel handle. */
    if (hook_rows[id].op == TRACE_OP_UNLOAD)
        kernel_layout_forget_all();
    int program_errno = errno;
    uint64_t stream = variant == HOOK_PER_THREAD ? TRACE_STREAM_PER_THREAD : TRACE_STREAM_LEGACY;
    /* gcc compiles memset into a string instruction, which is slow to start. */
    explicit_bzero(call, offsetof(struct call, first_regions));
    call->id = id;
    call->default_stream = call->stream = stream;
    if (hook_rows[id].op == TRACE_OP_OTHER)
        graph_captures_before(call);
    choose_writer(call);
    if (call->writer) {
        if (deep_is_on)
            deep_before(call);
        call->start_ns = clock_now_ns();
        if (!watch_is_on)
            placement_prepare(call);
    }
    errno = call->program_errno = program_errno;
    return true;
}

bool call_begin_preview(struct call *call)
{
    call->preview = call->writer && deep_is_on ? PREVIEW_FOR_DEEP : PREVIEW_NONE;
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
    call->regions_hash = call->region_count = call->flags = 0;
    call->kernel = NULL;
}

HOT_PATH bool call_returned(struct call *call, CUresult result)
{
    call->program_errno = errno;
    call->result = result;
    if (hook_rows[call->id].op == TRACE_OP_OTHER)
        graph_captures_after(call);
    if (!call->writer)
        return false;
    call->end_ns = clock_now_ns();
    call->regions = TRACE_ENCODER(call->writer->body);
    return result == CUDA_SUCCESS || result == CUDA_ERROR_NOT_READY;
}

static void count_region(struct call *call, const struct trace_region *region)
{
    uint64_t hash = hash_pair(call->regions_hash, region->address, region->size_bytes);
    call->regions_hash = hash_pair(hash + region->memory, region->span_bytes, region->row_bytes);
    call->region_count++;
}

__attribute__((noinline)) static void
add_further_regions(struct call *call, const struct trace_region *regions, size_t count)
{
    if (!call->preview && call->regions.capacity - call->regions.used < count * REGION_BYTES) {
        call->flags |= TRACE_CALL_PARTIAL;
        return;
    }
    for (size_t i = 0; i < count; i++) {
        if (call->region_count < COUNT_OF(call->first_regions))
            call->first_regions[call->region_count] = regions[i];
        else if (!call->preview)
            trace_put_region(&call->regions, regions[i]);
        count_region(call, &regions[i]);
    }
}

void call_add_regions(struct call *call, const struct trace_region *regions, size_t count)
{
    if (watch_is_on && !call->preview)
        watch_add_bytes(call, regions, count);
    if (call->region_count + count > COUNT_OF(call->first_regions)) {
        add_further_regions(call, regions, count);
        return;
    }
    for (size_t i = 0; i < count; i++) {
        call->first_regions[call->region_count] = regions[i];
        count_region(call, &regions[i]);
    }
}

void call_add_sample(struct call *call, struct watch_sample sample)
{
    bool is_pool = sample.numbers[WATCH_SAMPLE_POOL];
    uint64_t numbers[2 + WATCH_SAMPLE_FIELD_COUNT] = {
        is_pool ? TRACE_MARK_POOL : TRACE_MARK_GPU_MEMORY, call->end_ns};
    if (call->sample_count < WATCH_MAX_SAMPLES)
        call->writer->samples[call->sample_count++] = sample;
    memcpy(numbers + 2, sample.numbers, sizeof(sample.numbers));
    if (!watch_is_on)
        writer_append_numbers(call->writer, TRACE_RECORD_MARK, numbers,
                              is_pool ? COUNT_OF(numbers) : 2 + WATCH_SAMPLE_MOST_TOTAL);
}

uint64_t call_stack_hash(struct call *call, struct thread_writer *writer)
{
    if (!call->stack_hash)
        call->stack_hash = stack_cache_find(&writer->stack_cache, call, call->id);
    return call->stack_hash;
}

void call_write_shape(const struct call *call, uint32_t slot, uint32_t stack_slot)
{
    const struct hook_row *row = &hook_rows[call->id];
    uint64_t fields[] = {row->op,      (uint64_t)call->result, call->flags, (uint64_t)call->device,
                         call->stream, call->handle,           call->value};

    const char *kernel = call->kernel ? call->kernel->name : "";
    struct trace_encoder out = TRACE_ENCODER(call->writer->head);
    trace_put(&out, slot);
    trace_put(&out, stack_slot);
    for (size_t i = 0; i < COUNT_OF(fields); i++)
        trace_put(&out, fields[i]);
    trace_put_string(&out, row->name);
    trace_put_string(&out, row->runtime_name);
    trace_put_bytes(&out, kernel, strnlen(kernel, KERNEL_NAME_BYTES));
    for (size_t i = 0; i < call->region_count && i < COUNT_OF(call->first_regions); i++)
        trace_put_region(&out, call->first_regions[i]);
    writer_append(call->writer, TRACE_RECORD_CALL_SHAPE, &out, &call->regions);
}

COLD_PATH static void write_shape(struct call *call, uint32_t slot, struct python_caller python)
{
    if (hook_rows[call->id].op == TRACE_OP_COPY)
        backing_describe(call);
    call_write_shape(call, slot, stack_define(call->writer, call->stack_hash));
    python_caller_write(call->writer, python);
}

/* A call's shape is everything but its times. It is written once, and repeats refer to its slot. */
static uint32_t define_shape(struct call *call)
{

    struct python_caller python = call->python = python_caller_find(call->writer);
    call->flags |= call->is_outside_collection ? TRACE_CALL_NOT_COLLECTED : 0;
    uint64_t hash = call_stack_hash(call, call->writer) + call->id +
                    (call->kernel ? call->kernel->name_hash : 0);
    call->site_hash = hash = hash_word(hash, python.stack + python.is_from_other_thread);
    hash = hash_pair(hash, (uint64_t)call->result << 32 | call->flags, (uint64_t)call->device);
    hash = hash_pair(hash, call->stream, call->handle);
    hash = hash_pair(hash, call->regions_hash, call->value);
    uint32_t slot;
    if (!slots_find(&call->writer->call_shapes, hash, &slot))
        write_shape(call, slot, python);
    return slot;
}

static void write_call(struct call *call)
{
    struct thread_writer *writer = call->writer;
    if (trace_op_makes_work(hook_rows[call->id].op))
        activity_note_work_call(writer->thread,
                                call->start_ns + (call->end_ns - call->start_ns) / 2);
    uint32_t slot = define_shape(call);
    uint64_t resume_ns = clock_now_ns();
    uint64_t numbers[] = {slot, call->start_ns - writer->call_ns, call->end_ns - call->start_ns,
                          resume_ns - call->end_ns};
    writer->call_ns = resume_ns;
    writer_append_numbers(writer, TRACE_RECORD_CALL, numbers, COUNT_OF(numbers));
    placement_write(call);
    if (deep_is_on)
        deep_after(call);
    atomic_fetch_add_explicit(writer->call_count, 1, memory_order_relaxed);
}

HOT_PATH CUresult call_end(struct call *call)
{
    if (call->writer && !call->names_device)
        call->device = driver_current_gpu();
    if (call->writer && watch_is_on)
        watch_write_call(call);
    else if (call->writer)
        write_call(call);
    else /* this may have been cuInit, and CUPTI should start before any context does */
        session_is_recording();
    if (session_has_started())
        out_of_memory_follow(call);
    inside_memspy = false;
    errno = call->program_errno;
    return call->result;
}
