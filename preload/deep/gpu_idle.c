/* Tells when the GPU has finished the program's work. A slow probe runs only then, because a
 * running kernel may be waiting for something that the probing thread does next. */
#include "preload/deep/internal.h"

#include "preload/record/clock.h"
#include "preload/record/graph_captures.h"

#define WAIT_NS 20000000
#define POLL_NS 20000
/* After a wait in vain, none is made for this long, so that the waits cannot add up. */
#define NO_WAITS_NS (10 * WAIT_NS)
#define MAX_STREAMS 128

/* The streams that were given work. A free entry is 0. */
static _Atomic uint64_t streams[MAX_STREAMS];
static atomic_int destroy_calls;
static uint64_t no_waits_until_ns;

void gpu_idle_note_stream(uint64_t stream)
{
    for (size_t i = 0; i < MAX_STREAMS; i++)
        if (atomic_load_explicit(&streams[i], memory_order_relaxed) == stream)
            return;
    for (size_t i = 0; i < MAX_STREAMS; i++)
        if (atomic_compare_exchange_strong(&streams[i], &(uint64_t){0}, stream))
            return;
}

void gpu_idle_begin_destroy(void)
{
    destroy_calls++;
}

void gpu_idle_end_destroy(uint64_t destroyed)
{
    for (size_t i = 0; destroyed && i < MAX_STREAMS; i++)
        if (streams[i] == destroyed)
            streams[i] = 0;
    destroy_calls--;
}

void gpu_idle_forget_streams(void)
{
    for (size_t i = 0; i < MAX_STREAMS; i++)
        streams[i] = 0;
}

static bool finishes_by(uint64_t stream, uint64_t deadline_ns)
{
    while (driver.query_stream((CUstream)stream) == CUDA_ERROR_NOT_READY) {
        if (clock_now_ns() >= deadline_ns)
            return false;
        nanosleep(&(struct timespec){.tv_nsec = POLL_NS}, NULL);
    }
    return true;
}

bool gpu_idle_await(uint64_t own_stream)
{
    uint64_t now_ns = clock_now_ns();
    bool may_wait = now_ns >= no_waits_until_ns;
    uint64_t deadline_ns = may_wait ? now_ns + WAIT_NS : 0;
    if (destroy_calls || graph_captures_are_open())
        return false;
    bool is_idle = !own_stream || finishes_by(own_stream, deadline_ns);
    for (size_t i = 0; is_idle && i < MAX_STREAMS; i++) {
        uint64_t stream = streams[i];
        is_idle = !stream || stream == own_stream || finishes_by(stream, deadline_ns);
    }
    if (is_idle || may_wait)
        no_waits_until_ns = is_idle ? 0 : deadline_ns + NO_WAITS_NS;
    return is_idle;
}
