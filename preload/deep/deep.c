/* Decides which calls are probed, and accounts for the probes' time. */

#include <errno.h>
#include <pthread.h>

#include "preload/deep/internal.h"
#include "preload/record/clock.h"
#include "preload/record/graph_captures.h"

/* Probes may take BUDGET_NS in total, plus this share of the program's own time. Kernel captures
 * have a larger budget, because a kernel may be launched only once. */
#define BUDGET_NS 350000000
#define KERNEL_BUDGET_NS 600000000
#define SHARE_OF_PROGRAM 0.5
#define MIN_HASHED_BYTES 4096 /* a hash of fewer bytes could reveal their content */
#define MAX_HASHED_BYTES (256u << 20)

#define SAMPLED_UPLOADS 1024
#define COUNTERS 16384
#define COUNTED_THREADS 32 /* later threads share the counts of earlier ones */
#define CAPTURE_RETRIES 3
#define FIRST_SAMPLES 3
#define UNHASHED_COPIES 8

bool deep_is_on;

/* Guards all state in deep/. No other lock is taken while it is held. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static uint64_t start_ns, spent_ns, last_probe_end_ns;
static atomic_uint created_streams;
static atomic_uint counters[COUNTERS];

void deep_start(void)
{
    start_ns = clock_now_ns();
    store_init();
    deep_is_on = true;
}

/* Returns how often the key has occurred, from 1. A collision only makes samples rarer. */
static unsigned count(uint64_t key)
{
    return ++counters[key % COUNTERS];
}

/* Samples the first three occurrences, then ever rarer pairs: 16 and 17, 256 and 257, and so on. */
static bool is_sampled(unsigned occurrence)
{
    unsigned even = occurrence & ~1u;
    return occurrence <= FIRST_SAMPLES || (!(even & (even - 1)) && __builtin_ctz(even) % 4 == 0);
}

struct probe {
    uint64_t start_ns;
    int cancel_state, program_errno;
    CUstreamCaptureMode capture_mode;
};

static void enter(struct probe *probe)
{
    *probe = (struct probe){clock_now_ns(), 0, errno, CU_STREAM_CAPTURE_MODE_RELAXED};
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &probe->cancel_state);
    pthread_mutex_lock(&lock);
    /* Without relaxed mode, a probe's driver call could break another thread's graph capture. */
    driver.swap_capture_mode(&probe->capture_mode);
}

static bool is_within_budget(uint64_t budget_ns)
{
    double program_ns = (double)(clock_now_ns() - start_ns) - (double)spent_ns;
    return !graph_captures_are_open() &&
           (double)spent_ns < (double)budget_ns + SHARE_OF_PROGRAM * program_ns;
}

static void leave(struct probe *probe, struct thread_writer *writer)
{
    safe_read_finish();
    driver.swap_capture_mode(&probe->capture_mode);
    uint64_t length_ns = clock_now_ns() - probe->start_ns;
    spent_ns += length_ns;
    last_probe_end_ns = probe->start_ns + length_ns;
    pthread_mutex_unlock(&lock);
    if (writer)
        APPEND_NUMBERS(writer, TRACE_RECORD_PROBE, TRACE_PROBE_PAUSE, probe->start_ns, length_ns);
    pthread_setcancelstate(probe->cancel_state, NULL);
    errno = probe->program_errno;
}

#define PROBE(writer, action)                                                                      \
    do {                                                                                           \
        struct probe probe;                                                                        \
        enter(&probe);                                                                             \
        action;                                                                                    \
        leave(&probe, writer);                                                                     \
    } while (0)

/* The time that the window cost the program's own code is added to the front of the pause, as far
 * as that covers no call and no other pause. */
static void close_window(struct probe *probe, struct thread_writer *writer)
{
    uint64_t delay_ns = touches_close_window(writer, !graph_captures_are_open());
    uint64_t earliest_ns = MIN(MAX(writer->call_ns, last_probe_end_ns), probe->start_ns);
    probe->start_ns -= MIN(delay_ns, probe->start_ns - earliest_ns);
}

COLD_PATH void deep_before(struct call *call)
{
    enum trace_op op = hook_rows[call->id].op;
    if (op == TRACE_OP_UNLOAD)
        PROBE(call->writer, gpu_idle_forget_streams());
    if (op == TRACE_OP_STREAM_DESTROY)
        PROBE(call->writer, gpu_idle_begin_destroy());
    /* Waits out a probe that may be querying the stream. Later ones see the capture as open. */
    if (hook_begins_capture(call->id))
        PROBE(call->writer, (void)0);
    if ((trace_op_makes_work(op) || op == TRACE_OP_FREE || op == TRACE_OP_PREFETCH) &&
        touches_are_due())
        PROBE(call->writer, close_window(&probe, call->writer));
}

/* If the GPU is too busy, the kernel's next launch counts as its first again. */
static void capture_first_launch(struct call *call, const struct launch *launch, uint64_t key)
{
    if (!kernel_capture_begin(call, launch, is_within_budget(KERNEL_BUDGET_NS)) &&
        count(~key) <= CAPTURE_RETRIES)
        counters[key % COUNTERS] = 0;
}

COLD_PATH void deep_before_launch(struct call *call, const struct launch *launch)
{
    /* Launches count as alike if they share the kernel and the grid size's power of two. */
    uint64_t blocks = (uint64_t)launch->grid[0] * launch->grid[1] * launch->grid[2];
    uint64_t key[] = {(uintptr_t)launch->kernel, (uint64_t)__builtin_clzll(blocks | 1)};
    if (!launch->kernel || call->flags & TRACE_CALL_CAPTURED)
        return;
    uint64_t hash = hash_bytes(key, sizeof(key), 0);
    unsigned occurrence = count(hash);
    if (occurrence == 1)
        PROBE(call->writer, capture_first_launch(call, launch, hash));
    else if (occurrence == 16 && store_is_nearly_empty())
        PROBE(call->writer, kernel_capture_begin(call, launch, is_within_budget(0)));
}

static const struct trace_region *host_side(const struct call *call)
{
    const struct trace_region *to = &call->first_regions[0], *from = &call->first_regions[1];
    if (hook_rows[call->id].op != TRACE_OP_COPY || call->region_count != 2 ||
        (to->memory == TRACE_MEMORY_HOST) == (from->memory == TRACE_MEMORY_HOST))
        return NULL;
    return to->memory == TRACE_MEMORY_HOST ? to : from;
}

static struct memory_span span_of(const struct trace_region *host)
{
    const struct watched_buffer *buffer = watched_find(host->address);
    return (struct memory_span){host->address, host->size_bytes,
                                buffer && buffer->span.needs_driver};
}

static void write_content(const struct call *call, enum trace_probe_kind kind,
                          const struct content *content)
{
    APPEND_NUMBERS(call->writer, TRACE_RECORD_PROBE, kind, content->hash,
                   content->nonzero_share == 0);
}

static bool hash_transfer(const struct call *call, const struct trace_region *host)
{
    struct content content;
    struct memory_span span = span_of(host);
    if (host->size_bytes < MIN_HASHED_BYTES || host->size_bytes > MAX_HASHED_BYTES ||
        host->span_bytes != host->size_bytes || !is_within_budget(BUDGET_NS) ||
        !gpu_idle_await(call->stream) || !safe_read_hash(&span, &content))
        return false;
    write_content(call, TRACE_PROBE_HASH, &content);
    return true;
}

/* A sample takes microseconds and no wait, so a long run of a site's uploads can have one. */
static bool should_sample(const struct call *call, const struct trace_region *host,
                          unsigned occurrence)
{
    return host == &call->first_regions[1] && host->size_bytes >= TRACE_SAMPLED_BYTES &&
           host->span_bytes == host->size_bytes &&
           (occurrence <= SAMPLED_UPLOADS || is_sampled(occurrence));
}

/* Returns a key for this site's uploads of such data, or 0 if the data cannot be sampled. */
static uint64_t sample_upload(const struct call *call, const struct trace_region *host)
{
    struct content content;
    struct memory_span span = span_of(host);
    if (span.needs_driver || !safe_read_sample(&span, &content))
        return 0;
    write_content(call, TRACE_PROBE_SAMPLE, &content);
    return content.hash ^ call->site_hash;
}

static bool is_wait(const struct call *call)
{
    enum trace_op op = hook_rows[call->id].op;
    if (op == TRACE_OP_COPY)
        return !(call->flags & TRACE_CALL_ASYNC) && host_side(call);
    return op == TRACE_OP_STREAM_SYNC || op == TRACE_OP_EVENT_SYNC || op == TRACE_OP_DEVICE_SYNC ||
           op == TRACE_OP_STREAM_QUERY || op == TRACE_OP_EVENT_QUERY;
}

/* Hashing a copy keeps it from overlapping the work in other streams, which in a short program
 * would leave no overlap to measure. So where there are such streams, the first samples come later.
 */
static bool should_hash(const struct call *call, unsigned occurrence)
{
    bool may_be_pipelined = call->stream > TRACE_STREAM_PER_THREAD && created_streams > 1;
    unsigned skipped = may_be_pipelined ? UNHASHED_COPIES : 0;
    return occurrence > skipped &&
           (occurrence <= skipped + FIRST_SAMPLES || is_sampled(occurrence));
}

/* Which probes follow a call. */
struct probe_choice {
    const struct trace_region *host; /* the host side of a copy, or NULL */
    bool samples, hashes, measures_touches;
};

/* Touches are counted by thread, since each thread may have buffers of its own. */
static struct probe_choice choose_probes(const struct call *call)
{
    const struct trace_region *host = host_side(call);
    unsigned occurrence = host ? count(call->site_hash) : 0;
    uint64_t thread_key = hash_word(call->site_hash, call->writer->id % COUNTED_THREADS);
    return (struct probe_choice){.host = host,
                                 .samples = host && should_sample(call, host, occurrence),
                                 .hashes = host && should_hash(call, occurrence),
                                 .measures_touches = is_sampled(count(thread_key))};
}

/* When the sample of a hashed upload comes up again, that upload is hashed too. The two hashes then
 * tell whether all of the data has come back, and not only the samples. */
static void probe_copy(const struct call *call, const struct probe_choice *choice)
{
    uint64_t key = choice->samples ? sample_upload(call, choice->host) : 0;
    bool has_come_back = key && counters[key % COUNTERS] == 1;
    if ((has_come_back || choice->hashes) && hash_transfer(call, choice->host) && key)
        count(key);
}

static void probe_call(struct call *call, const struct probe_choice *choice)
{
    if (choice->measures_touches || choice->hashes || hook_rows[call->id].op != TRACE_OP_COPY)
        touches_update_buffers(call, choice->host, choice->measures_touches);
    probe_copy(call, choice);
    if (choice->measures_touches && is_wait(call) && is_within_budget(BUDGET_NS) &&
        touches_have_buffers() && gpu_idle_await(0))
        touches_open_window(call);
}

COLD_PATH void deep_after(struct call *call)
{
    enum trace_op op = hook_rows[call->id].op;
    if (op == TRACE_OP_STREAM_DESTROY)
        gpu_idle_end_destroy(call->handle);
    if (call->capture)
        PROBE(call->writer, kernel_capture_finish(call));
    if (call->result != CUDA_SUCCESS || call->flags & TRACE_CALL_CAPTURED)
        return;
    if (trace_op_makes_work(op) || op == TRACE_OP_PREFETCH || op == TRACE_OP_HOST_FUNCTION)
        gpu_idle_note_stream(call->stream);
    bool changes_buffers = (op == TRACE_OP_ALLOC || op == TRACE_OP_FREE) && call->region_count;
    if (op == TRACE_OP_STREAM_CREATE)
        created_streams++;
    if (!changes_buffers && !is_wait(call) && op != TRACE_OP_COPY && op != TRACE_OP_LAUNCH)
        return;
    struct probe_choice choice = choose_probes(call);
    if (changes_buffers || choice.samples || choice.hashes || choice.measures_touches)
        PROBE(call->writer, probe_call(call, &choice));
}

void deep_note_image(const void *handle, const void *image)
{
    if (deep_is_on)
        PROBE(NULL, images_add(handle, image));
}

void deep_note_image_file(const void *handle, const char *path)
{
    if (deep_is_on)
        PROBE(NULL, images_add_file(handle, path));
}

void deep_note_image_alias(const void *handle, const void *original)
{
    if (deep_is_on)
        PROBE(NULL, images_add_alias(handle, original));
}
