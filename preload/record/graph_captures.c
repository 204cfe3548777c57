#include "preload/record/graph_captures.h"

#include "preload/watch/watch.h"

static atomic_int open_count;
static atomic_bool was_ever_open;

void graph_captures_before(const struct call *call)
{
    if (!hook_begins_capture(call->id))
        return;
    was_ever_open = true;
    watch_launch_obstacles++; /* only the driver can tell whether a launch is captured */
    open_count++;
}

/* Two errors end a capture all the same. After any other, it counts as open for good. */
static bool leaves_capture_closed(const struct call *call)
{
    if (hook_begins_capture(call->id))
        return call->result != CUDA_SUCCESS;
    return hook_ends_capture(call->id) &&
           (call->result == CUDA_SUCCESS || call->result == CUDA_ERROR_STREAM_CAPTURE_INVALIDATED ||
            call->result == CUDA_ERROR_STREAM_CAPTURE_UNJOINED);
}

void graph_captures_after(const struct call *call)
{
    /* The count stays at 0 if the call that began the capture had no hook. */
    for (int count = open_count; count && leaves_capture_closed(call);) {
        if (atomic_compare_exchange_weak(&open_count, &count, count - 1)) {
            watch_launch_obstacles--;
            return;
        }
    }
}

bool graph_captures_are_open(void)
{
    return open_count > 0;
}

bool graph_captures_were_ever_open(void)
{
    return atomic_load_explicit(&was_ever_open, memory_order_relaxed);
}
