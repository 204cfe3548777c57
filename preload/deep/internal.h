/* What the files of deep/ share. Unless stated otherwise, callers must hold the lock in deep.c. */
#pragma once

#include "preload/deep/deep.h"
#include "preload/intercept/driver.h"

/* safe_read.c */

struct memory_span {
    uint64_t address, size_bytes;
    bool needs_driver; /* device memory, or managed memory that a CPU read would migrate */
};

/* Up to `max_bytes` of the span, from `offset` on. The offset must lie within the span. */
static inline struct memory_span subspan_of(struct memory_span span, uint64_t offset,
                                            uint64_t max_bytes)
{
    return (struct memory_span){span.address + offset, MIN(span.size_bytes - offset, max_bytes),
                                span.needs_driver};
}

/* Reads at most TRACE_PIECE_BYTES into a buffer that the next read reuses. NULL on failure. */
const uint8_t *safe_read(const struct memory_span *span);

struct content {
    uint64_t hash;
    double nonzero_share; /* of the samples that hold more than zeros */
};

/* Hashes all of the span, which counts as one sample. */
bool safe_read_hash(const struct memory_span *span, struct content *content);

/* Hashes a few samples spread over the span. This detects only writes that cover much of it. */
bool safe_read_sample(const struct memory_span *span, struct content *content);

/* Destroys the stream that reads through the driver have used. Each probe ends with this, so that
 * the stream can never outlive its context. */
void safe_read_finish(void);

/* gpu_idle.c */

/* Notes that a stream was given work. Needs no lock. */
void gpu_idle_note_stream(uint64_t stream);

/* These bracket a call that destroys a stream, during which no stream may be queried. The second
 * takes the destroyed stream, or 0 after a failure, and needs no lock. */
void gpu_idle_begin_destroy(void);
void gpu_idle_end_destroy(uint64_t destroyed);

/* Must be called before a context may be destroyed. */
void gpu_idle_forget_streams(void);

/* Waits briefly for the program's GPU work, and returns whether all of it finished. `own_stream` is
 * that of the call at hand, or 0. While a graph is being captured, it returns false. */
bool gpu_idle_await(uint64_t own_stream);

/* images.c */

void images_add(const void *handle, const void *image);
void images_add_file(const void *handle, const char *path);
void images_add_alias(const void *handle, const void *original);

/* False if the kernel's image is unknown, or too large. */
bool images_find(CUfunction kernel, struct memory_span *image);

/* capture_store.c */

void store_init(void);

/* Stores a piece and gives its id. Refuses one that is unreadable, or new and over the budget. */
enum trace_refusal store_piece(const struct memory_span *span, uint64_t *id);

/* Whether so little of the budget is used that a kernel may be captured a second time. */
bool store_is_nearly_empty(void);

/* How many bytes are captured, at most, from each of a kernel's pointers. */
uint64_t store_pointer_bytes(void);

void store_record(const struct trace_encoder *head, const struct trace_encoder *body);

/* kernel_capture.c */

/* Runs before the launch. Without `has_time`, it records only that the time budget was spent.
 * Returns false if the GPU was too busy, so that a later launch is worth trying. */
bool kernel_capture_begin(struct call *call, const struct launch *launch, bool has_time);

/* Runs after the launch: gives the kernel a moment to end by itself, and writes the record. */
void kernel_capture_finish(struct call *call);

/* smaps.c */

/* What Linux says of one of the process's mappings. */
struct smaps_entry {
    uint64_t start, end;
    uint64_t resident_bytes, accessed_bytes, huge_bytes;
    bool may_get_huge_pages;
    bool is_uncounted; /* its pages may be in use although they count as neither */
};

/* Visits the mappings that start below `end`, in order. False if they could not be read. */
bool smaps_read(uint64_t end, void (*visit)(const struct smaps_entry *));

/* watched_buffers.c */

#define WATCHED_MAX 128
#define WATCHED_SUBSPANS 64
#define WATCHED_INNER_SPANS 8
#define WATCHED_PAGE_SPANS (WATCHED_INNER_SPANS + 2)
#define WATCHED_MIN_PAGES 16 /* a smaller buffer shares too many of its pages with other data */

struct page_counts {
    uint64_t mapped_bytes, resident_bytes, accessed_bytes, huge_bytes;
    uint64_t unplaced_bytes; /* the part of accessed_bytes that may lie outside the span */
};

struct page_span {
    uint64_t start, end;              /* at the bounds of pages, small or huge */
    struct page_counts cleared, last; /* right after clearing, and when last counted */
};

enum counting {
    COUNTING_UNSUPPORTED, /* the system cannot tell which of the buffer's pages are accessed */
    COUNTING_ON,
    COUNTING_DISTURBED, /* it can, but another thread or other data got in the way */
};

/* Which parts of a buffer may lie in huge pages. */
struct huge_parts {
    bool first_byte, last_byte, any;
};

struct watched_buffer {
    struct memory_span span; /* empty if the entry is free */
    uint64_t allocated_ns;   /* when it was allocated; 0 once its first fill is measured */
    uint64_t last_use;
    uint64_t hashes[WATCHED_SUBSPANS]; /* as of the last window's start or end */
    /* The first and the last span are the pages that the buffer shares with other data. */
    struct page_span page_spans[WATCHED_PAGE_SPANS];
    enum trace_memory memory;
    pid_t user;   /* the last thread that was seen to give the buffer to CUDA */
    pid_t holder; /* the thread whose window measures the buffer, or 0 */
    enum counting counting;
    struct huge_parts huge;
    bool in_kernel, has_hashes;
    uint8_t changed_outside; /* enum trace_answer: whether it changed between windows */
};

extern struct watched_buffer watched[WATCHED_MAX];

/* The calling thread's id. */
pid_t watched_thread(void);

#define FOR_EACH_WATCHED(buffer)                                                                   \
    for (struct watched_buffer *buffer = watched; (buffer) < watched + WATCHED_MAX; (buffer)++)    \
        if ((buffer)->span.size_bytes)

/* The buffers in the calling thread's window, and those of them whose pages are being counted. */
#define FOR_EACH_HELD(buffer)                                                                      \
    FOR_EACH_WATCHED(buffer)                                                                       \
        if ((buffer)->holder == watched_thread())
#define FOR_EACH_COUNTED(buffer)                                                                   \
    FOR_EACH_HELD(buffer)                                                                          \
        if ((buffer)->counting == COUNTING_ON)

#define FOR_EACH_PAGE_SPAN(pages, buffer)                                                          \
    for (struct page_span *pages = (buffer)->page_spans;                                           \
         (pages) < (buffer)->page_spans + WATCHED_PAGE_SPANS; (pages)++)                           \
        if ((pages)->start < (pages)->end)

static inline uint64_t page_span_bytes(const struct page_span *pages)
{
    return pages->end - pages->start;
}

/* Whether the span holds nothing but the buffer. */
static inline bool page_span_is_inner(const struct page_span *pages,
                                      const struct watched_buffer *buffer)
{
    return pages != buffer->page_spans && pages != buffer->page_spans + WATCHED_PAGE_SPANS - 1;
}

/* How many bytes of the span lie between two addresses. */
static inline uint64_t overlap_bytes(struct memory_span span, uint64_t start, uint64_t end)
{
    uint64_t from = MAX(span.address, start), to = MIN(span.address + span.size_bytes, end);
    return from < to ? to - from : 0;
}

/* The buffer that holds the address, or NULL. */
struct watched_buffer *watched_find(uint64_t address);

/* Adds a buffer, replacing any that it overlaps. Adjacent pageable buffers are merged. */
struct watched_buffer *watched_add(enum trace_memory memory, uint64_t address, uint64_t size_bytes);

/* access_cost.c */

#ifndef MADV_COLD
#define MADV_COLD 20 /* since Linux 5.4 */
#endif

/* The time that it takes the CPU to set the accessed bits of this much memory in small pages. */
uint64_t access_cost_ns(uint64_t bytes);

/* page_spans.c. These work on the calling thread's buffers. */

/* Divides each buffer into page spans, and sets `counting` to say whether they can be counted. */
void page_spans_divide(void);

/* Counts the pages of each span into `last`. */
void page_spans_count(void);

/* accessed_bits.c. These too work on the calling thread's buffers. */

/* Clears the buffers' accessed bits. Afterwards `counting` is on where that worked. */
void accessed_bits_clear(void);

/* How much of the buffer the CPU touched in one span, between the clearing and the last count. */
struct touched_bytes {
    uint64_t least, most;
};

struct touched_bytes accessed_bits_touched(const struct watched_buffer *buffer,
                                           const struct page_span *pages);

/* How much time the program lost between the two, because the bits were clear. */
uint64_t accessed_bits_delay_ns(void);

/* Whether pages were unmapped or replaced between the two, and took their accessed bits along. */
bool accessed_bits_were_lost(struct watched_buffer *buffer);

/* Sets the bits of pageable buffers again, so that the program does not pay for doing so. */
void accessed_bits_restore(void);

/* touches.c */

/* Keeps the watched buffers up to date. `host` is the host side of a copy, or NULL. */
void touches_update_buffers(const struct call *call, const struct trace_region *host,
                            bool is_sample);

/* Whether there is a buffer that this thread's window could measure. */
bool touches_have_buffers(void);
void touches_open_window(const struct call *call);

/* Whether this thread has an open window, or new buffers that await measuring. Needs no lock. */
bool touches_are_due(void);

/* Closes the thread's window. Without `may_measure`, the window is discarded. Returns
 * how much longer the window took for being measured. */
uint64_t touches_close_window(struct thread_writer *writer, bool may_measure);
