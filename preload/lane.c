#include "lane.h"

#include <pthread.h>
#include <stdalign.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base.h"
#include "trace_file.h"

/* Chunks double up to 256 KiB, so that short-lived threads waste little of the file. */
#define CHUNK_DOUBLINGS 6u

static THREAD_LOCAL struct lane *current;
static pthread_key_t exit_key;
static bool has_exit_key;
static atomic_uint lane_count;

/* A cache line each, so that threads do not contend for one counter. */
static struct {
    alignas(64) atomic_uint_fast64_t calls;
} counters[64];

static void release(void *memory)
{
    struct lane *lane = memory;
    current = NULL;
    trace_file_unmap_chunk(lane->chunk);
    munmap(lane, sizeof(*lane));
}

static void create_exit_key(void)
{
    has_exit_key = pthread_key_create(&exit_key, release) == 0;
}

static void number(struct lane *lane)
{
    lane->id = atomic_fetch_add(&lane_count, 1);
    lane->call_count = &counters[lane->id % COUNT_OF(counters)].calls;
}

static void start_over(struct lane *lane)
{
    trace_file_unmap_chunk(lane->chunk);
    memset(lane, 0, offsetof(struct lane, head));
    number(lane);
}

/* Gives the lane back, or makes it. */
static struct lane *ready(struct lane *lane)
{
    if (lane && lane->has_gap && !trace_file_has_failed())
        start_over(lane);
    if (lane)
        return lane;
    lane = mmap(NULL, sizeof(*lane), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (lane == MAP_FAILED) {
        trace_file_count_dropped(1);
        return NULL;
    }
    number(lane);
    return lane;
}

struct lane *lane_current(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (current)
        return current->has_gap ? ready(current) : current;
    current = ready(NULL);
    pthread_once(&once, create_exit_key);
    if (current && has_exit_key)
        pthread_setspecific(exit_key, current);
    return current;
}

struct lane *lane_for_captures(void)
{
    static struct lane *captures;
    captures = ready(captures);
    if (captures)
        captures->holds_captures = true;
    return captures;
}

static bool start_chunk(struct lane *lane, size_t record_bytes)
{
    size_t usual = (size_t)TRACE_BLOCK_BYTES
                   << (lane->sequence < CHUNK_DOUBLINGS ? lane->sequence : CHUNK_DOUBLINGS);
    size_t needed = sizeof(struct trace_chunk) + record_bytes;
    int cancel_state; /* open() and close() are cancellation points; CUDA calls need not be */
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    trace_file_unmap_chunk(lane->chunk);
    lane->chunk = trace_file_map_chunk(needed > usual ? needed : usual);
    pthread_setcancelstate(cancel_state, NULL);
    if (!lane->chunk)
        return false;
    lane->used_bytes = 0;
    lane->checksum = TRACE_CHECKSUM_SEED;
    lane->chunk->lane = lane->id;
    lane->chunk->sequence = lane->sequence++;
    lane->chunk->thread = (uint32_t)syscall(SYS_gettid);
    lane->chunk->holds_captures = lane->holds_captures;
    lane->chunk->commit = trace_commit(lane->checksum, 0);
    __atomic_store_n(&lane->chunk->magic, TRACE_CHUNK_MAGIC, __ATOMIC_RELEASE);
    return true;
}

static bool has_room(const struct lane *lane, size_t record_bytes)
{
    return lane->chunk &&
           sizeof(*lane->chunk) + lane->used_bytes + record_bytes <= lane->chunk->size_bytes;
}

static void append(struct lane *lane, const struct trace_encoder *part)
{
    /* Most parts are a few bytes that were just written, which memcpy's wide reads would wait for.
     */
    uint8_t *to = (uint8_t *)(lane->chunk + 1) + lane->used_bytes;
    const uint8_t *from = part->bytes, *end = from + part->used;
    uint32_t checksum = lane->checksum;
    lane->used_bytes += (uint32_t)part->used;
    for (; from < end; from++) {
        checksum = trace_checksum(checksum, from, 1);
        *to++ = *from;
    }
    lane->checksum = checksum;
}

void lane_write(struct lane *lane, enum trace_record type, const struct trace_encoder *head,
                const struct trace_encoder *body)
{
    size_t size = head->used + (body ? body->used : 0);
    uint8_t tag_bytes[TRACE_VARINT_BYTES];
    struct trace_encoder tag = TRACE_ENCODER(tag_bytes);
    trace_put_tag(&tag, type, size);
    size += tag.used;
    if (lane->has_gap || head->overflowed || (!has_room(lane, size) && !start_chunk(lane, size))) {
        lane->has_gap = true;
        trace_file_count_dropped(1);
        return;
    }
    append(lane, &tag);
    append(lane, head);
    if (body)
        append(lane, body);
    __atomic_store_n(&lane->chunk->commit, trace_commit(lane->checksum, lane->used_bytes),
                     __ATOMIC_RELEASE);
}

void lane_write_fact(const char *key, const char *format, ...)
{
    struct lane *lane = lane_current();
    if (!lane)
        return;
    char value[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(value, sizeof(value), format, arguments);
    va_end(arguments);
    struct trace_encoder out = TRACE_ENCODER(lane->head);
    trace_put_string(&out, key);
    trace_put_string(&out, value);
    lane_write(lane, TRACE_RECORD_FACT, &out, NULL);
}

uint64_t lane_total_calls(void)
{
    uint64_t total = 0;
    for (size_t i = 0; i < COUNT_OF(counters); i++)
        total += atomic_load_explicit(&counters[i].calls, memory_order_relaxed);
    return total;
}
