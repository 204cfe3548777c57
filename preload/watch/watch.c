/* Lays out the file, and sends each call to its site's totals and to the history or the ring. */
#include <errno.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

#include "preload/intercept/driver.h"
#include "preload/plan/plan.h"
#include "preload/record/kernel_layout.h"
#include "preload/record/message.h"
#include "preload/record/trace_file.h"
#include "preload/watch/internal.h"

#ifndef MADV_POPULATE_WRITE
#define MADV_POPULATE_WRITE 23
#endif

#define DEFAULT_LIMIT_BYTES (64u << 20)
#define MAX_LIMIT_BYTES (1u << 30)
#define MIN_LIMIT_PAGES 64u
#define MIN_SITES 512u
#define BYTES_PER_SITE 1024 /* of the limit */

_Static_assert(HOOK_COUNT < MIN_SITES, "each hook has a site of its own");

bool watch_is_on;
atomic_int watch_launch_obstacles = 1;
struct watch_file watch_file;

static uint32_t power_of_two_below(uint64_t number)
{
    return 1u << (63 - __builtin_clzll(number));
}

/* The tables take three quarters of the limit, and the ring up to a third of that. */
static struct watch_header choose_layout(void)
{
    uint64_t wanted = trace_file_read_limit(DEFAULT_LIMIT_BYTES), page = (uint64_t)getpagesize();
    uint64_t limit = MAX(MIN(wanted, MAX_LIMIT_BYTES), MIN_LIMIT_PAGES * page);
    if (limit != wanted)
        message_print("at depth watch, MEMSPY_MAX_TRACE must be from %" PRIu64
                      "K to 1G; using %" PRIu64 "K",
                      MIN_LIMIT_PAGES * page >> 10, limit >> 10);
    struct watch_header layout = {
        .limit_bytes = limit,
        .site_count = MAX(power_of_two_below(limit / BYTES_PER_SITE), MIN_SITES),
        .cell_count = power_of_two_below(limit / 4 / sizeof(struct watch_cell))};
    layout.entry_count = (uint32_t)((limit * 3 / 4 / page * page - watch_history_offset(&layout)) /
                                    sizeof(struct watch_entry));
    return layout;
}

bool watch_create_file(void)
{
    struct watch_header layout = choose_layout();
    uint8_t *bytes = trace_file_create(
        &(struct trace_file_request){WATCH_VERSION, layout.limit_bytes, watch_tables_end(&layout),
                                     &layout, sizeof(layout), .extra_offset = WATCH_HEADER_OFFSET});
    if (!bytes)
        return false;
    watch_file = (struct watch_file){(void *)(bytes + WATCH_HEADER_OFFSET),
                                     (void *)(bytes + TRACE_BLOCK_BYTES),
                                     (void *)(bytes + watch_ring_offset(&layout)),
                                     (void *)(bytes + watch_history_offset(&layout)), layout};
    /* Otherwise the ring's first lap takes a page fault every 128 launches. An older kernel
     * refuses. */
    madvise(bytes, watch_history_offset(&layout), MADV_POPULATE_WRITE);
    writer_expect_only_sites();
    watch_is_on = watch_sites_init() && watch_history_init();
    if (!watch_is_on)
        message_print("there is no memory or disk space for depth watch; the program runs "
                      "unrecorded");
    return watch_is_on;
}

static void stop_in_child(void)
{
    watch_launch_obstacles++;
}

void watch_start(void)
{
    static const char *const limits[] = {"MEMSPY_DELAY", "MEMSPY_DURATION", "MEMSPY_PROFILER_API"};
    for (size_t i = 0; i < COUNT_OF(limits); i++)
        if (getenv(limits[i]))
            message_print("%s is ignored: depth watch follows the whole run", limits[i]);

    pthread_atfork(NULL, NULL, stop_in_child);
    if (!plan_is_on)
        watch_launch_obstacles--;
}

void watch_add_bytes(struct call *call, const struct trace_region *regions, size_t count)
{
    enum trace_op op = hook_rows[call->id].op;
    for (size_t i = 0; i < count; i += op == TRACE_OP_COPY ? 2 : 1) {
        bool is_to_host = regions[i].memory == TRACE_MEMORY_HOST;
        bool crosses =
            op == TRACE_OP_COPY && is_to_host != (regions[i + 1].memory == TRACE_MEMORY_HOST);
        call->bytes[!crosses     ? WATCH_OTHER
                    : is_to_host ? WATCH_DOWNLOAD
                                 : WATCH_UPLOAD] += regions[i].size_bytes;
    }
}

static void add_to_totals(const struct call *call, uint32_t site)
{
    struct watch_totals *totals = &watch_file.totals[site];
    if ((call->result != CUDA_SUCCESS && call->result != CUDA_ERROR_NOT_READY) ||
        call->flags & TRACE_CALL_CAPTURED) {
        ADD(totals->unrun_count, 1);
        return;
    }
    ADD(totals->count, 1);
    if (hook_rows[call->id].op != TRACE_OP_LAUNCH)
        ADD(totals->total_ns, call->end_ns - call->start_ns);
    if (call->id == HOOK_cuMemCreate)
        ADD(totals->bytes[WATCH_OTHER], call->value);
    for (size_t i = 0; i < WATCH_DIRECTION_COUNT; i++)
        if (call->bytes[i])
            ADD(totals->bytes[i], call->bytes[i]);
}

size_t watch_encode(uint8_t *bytes, const struct call *call,
                    const uint64_t fields[WATCH_FIELD_COUNT])
{
    uint8_t *at = bytes;
#pragma GCC unroll 16
    for (size_t i = 0; i < WATCH_FIELD_COUNT; i++)
        at = trace_write_varint(at, fields[i]);
    for (size_t i = 0; i < fields[WATCH_FIELD_SAMPLE_COUNT]; i++)
        for (size_t j = 0; j < WATCH_SAMPLE_FIELD_COUNT; j++)
            at = trace_write_varint(at, call->writer->samples[i].numbers[j]);
    struct trace_encoder out = {bytes, (size_t)(at - bytes), WATCH_ENCODED_BYTES, false};
    for (size_t i = 0; i < call->region_count && i < CALL_FIRST_REGIONS; i++)
        trace_put_region(&out, call->first_regions[i]);
    return out.used;
}

/* A batch of thousands of copies would push much else out of the ring, so it keeps its first. */
static void add_to_ring(const struct call *call, uint64_t fields[WATCH_FIELD_COUNT])
{
    uint8_t *bytes = call->writer->head;
    bool is_whole = call->regions.used <= MIN(WRITER_HEAD_BYTES / 2, watch_file.layout.cell_count);
    fields[WATCH_FIELD_FLAGS] |= is_whole ? 0 : TRACE_CALL_PARTIAL;
    size_t size = watch_encode(bytes, call, fields);
    if (is_whole && call->regions.used) {
        memcpy(bytes + size, call->regions.bytes, call->regions.used);
        size += call->regions.used;
    }
    watch_ring_add(call->end_ns, bytes, size);
}

HOT_PATH __attribute__((noinline)) void watch_write_call(struct call *call)
{
    uint32_t site = watch_site_of_call(call);
    uint64_t fields[WATCH_FIELD_COUNT] = {[WATCH_FIELD_DURATION] = call->end_ns - call->start_ns,
                                          [WATCH_FIELD_OWN_TIME] = clock_now_ns() - call->end_ns,
                                          [WATCH_FIELD_SITE] = site,
                                          [WATCH_FIELD_THREAD] = call->writer->thread,
                                          [WATCH_FIELD_DEVICE] = (uint64_t)call->device,
                                          [WATCH_FIELD_STREAM] = call->stream,
                                          [WATCH_FIELD_FLAGS] = call->flags,
                                          [WATCH_FIELD_RESULT] = (uint64_t)call->result,
                                          [WATCH_FIELD_HANDLE] = call->handle,
                                          [WATCH_FIELD_VALUE] = call->value,
                                          [WATCH_FIELD_SAMPLE_COUNT] = call->sample_count};
    add_to_totals(call, site);
    if (!watch_history_add(call, fields))
        add_to_ring(call, fields);
}

/* For a launch that failed, or whose numbers do not fit in one cell. */
COLD_PATH static void write_odd_launch(enum hook_id id, CUresult result, uint64_t kernel,
                                       uint64_t stream, uint64_t start_ns, uint64_t end_ns)
{
    struct call call = {id,
                        result,
                        .start_ns = start_ns,
                        .end_ns = end_ns,
                        .writer = writer_for_thread(),
                        .stream = TRACE_STREAM_LEGACY,
                        .device = driver_current_gpu()};
    if (result == CUDA_SUCCESS) {
        call.stream = stream;
        call.flags = WATCH_LAUNCH_FLAGS;
        call.kernel = kernel_layout_find(call.writer, (void *)kernel);
    }
    watch_write_call(&call);
}

/* A kernel for whose name there was no room comes here each time, so that its launches are counted.
 */
COLD_PATH static void find_site(struct thread_writer *writer, enum hook_id id,
                                struct kernel_layout *kernel)
{
    kernel->site = watch_site_of_kernel(writer, id, kernel);
    kernel->site_hook = kernel->site == id ? 0 : (uint16_t)(id + 1);
}

static void write_launch(struct thread_writer *writer, enum hook_id id, uint64_t handle,
                         struct watch_cell cell)
{
    struct kernel_layout *kernel = kernel_layout_find(writer, (void *)handle);
    if (kernel->site_hook != id + 1)
        find_site(writer, id, kernel);
    cell.number = kernel->site;
    ADD(watch_file.totals[cell.number].count, 1);
    uint64_t position = ADD(watch_file.header->ring_position, 1);
    watch_ring_store(position, cell, WATCH_CELL_LAUNCH);
}

HOT_PATH CUresult watch_end_launch(CUresult result, enum hook_id id, uint64_t kernel,
                                   uint64_t stream, uint64_t start_ns)
{
    int program_errno = errno;
    uint64_t end_ns = clock_now_ns(), duration_ns = end_ns - start_ns;
    struct thread_writer *writer = writer_for_thread();
    if (writer && result == CUDA_SUCCESS &&
        !(duration_ns >> WATCH_DURATION_BITS | writer->thread >> WATCH_THREAD_BITS)) {
        uint64_t packed = (duration_ns << WATCH_THREAD_BITS | writer->thread) << WATCH_DEVICE_BITS |
                          (uint8_t)driver_current_gpu();
        write_launch(writer, id, kernel, (struct watch_cell){.words = {end_ns, stream, packed}});
    } else if (writer) {
        write_odd_launch(id, result, kernel, stream, start_ns, end_ns);
    }
    inside_memspy = false;
    errno = program_errno;
    return result;
}

uint64_t watch_total_calls(void)
{
    uint64_t total = 0;
    for (uint32_t site = 0, count = watch_sites_count(); site < count; site++)
        total += LOAD(watch_file.totals[site].count) + LOAD(watch_file.totals[site].unrun_count);
    return total;
}

void watch_print_losses(void)
{
    uint64_t buffers = LOAD(watch_file.header->lost_buffers);
    uint64_t calls = LOAD(watch_file.header->unplaced_calls);
    if (buffers)
        message_print("the file had no room for %" PRIu64 " buffers; raise MEMSPY_MAX_TRACE",
                      buffers);
    if (calls)
        message_print("the file had no room for the sites of %" PRIu64 " calls; raise "
                      "MEMSPY_MAX_TRACE, or free some disk space",
                      calls);
}
