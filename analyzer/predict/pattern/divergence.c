/* Finds buffers whose host and device copies hold different live data, so that one shared buffer in
 * their place would change the program's results. It takes a deep recording to see that. */
#include "predict/pattern/passes.h"

#define MAX_PAIRS 64
#define STRAY_SHARE 0.001 /* of a buffer's pages, which a neighbour's use may mark */

/* The last copy between two spans, and what has happened to either side since. */
struct pair {
    struct span host, device;
    bool is_upload;
    bool cpu_wrote, cpu_may_have_written, gpu_wrote;
};

struct copy_tracker {
    struct pattern *pattern;
    GArray *pairs;        /* the oldest first */
    const char **reasons; /* for each group */
};

static void rule_out(struct copy_tracker *tracker, const struct pair *pair, const char *reason)
{
    tracker->reasons[pattern_buffer(tracker->pattern, pair->device.buffer)->group] = reason;
}

static void follow_gap(struct copy_tracker *tracker, const struct step *step)
{
    FOR_EACH(struct pair, pair, tracker->pairs) {
        struct touch touch = pattern_touch(tracker->pattern, step->window, pair->host.buffer);
        double share =
            (double)pair->host.size_bytes /
            (double)MAX(pattern_buffer(tracker->pattern, pair->host.buffer)->size_bytes, 1);
        /* Probes count pages per buffer. Some must lie in this span if the rest is too small. */
        bool covers =
            touch.touched + share > 1 + STRAY_SHARE || (share == 1 && touch.touched > STRAY_SHARE);
        if (covers && touch.written == 0 && pair->gpu_wrote && !pair->cpu_wrote)
            rule_out(tracker, pair,
                     "the CPU reads its own copy after a kernel has changed the other");
        pair->cpu_wrote |= covers && touch.written > 0;
        pair->cpu_may_have_written |=
            touch.written > 0 ||
            (touch.written < 0 && touch.touched != 0 && step->gap_ns > STEP_OVERHEAD_NS);
    }
}

static void follow_kernel(struct copy_tracker *tracker, const struct step *step)
{
    for (uint32_t i = 0; i < step->span_count; i++) {
        const struct kernel_span *use = step_span(tracker->pattern, step, i);
        FOR_EACH(struct pair, pair, tracker->pairs) {
            if (!spans_overlap(pair->device, use->span))
                continue;
            if (pair->cpu_wrote && pair->is_upload)
                rule_out(tracker, pair,
                         "the CPU refills its copy before kernels are done with the other");
            pair->gpu_wrote |= use->is_surely_written;
        }
    }
}

static bool same_start(struct span a, struct span b)
{
    return a.buffer == b.buffer && a.offset == b.offset;
}

static void follow_copy(struct copy_tracker *tracker, const struct step *step)
{
    struct pair fresh = {step->host, step->device, step->kind == STEP_UPLOAD, false, false, false},
                *same = NULL;
    bool is_probed = pattern_touch(tracker->pattern, step->window, step->host.buffer).written >= 0;
    FOR_EACH(struct pair, pair, tracker->pairs) {
        if (!same_start(pair->device, step->device))
            continue;
        if (same_start(pair->host, step->host))
            same = pair;
        else if (fresh.is_upload && pair->is_upload && pair->host.buffer == step->host.buffer &&
                 is_probed && !pair->cpu_may_have_written)
            rule_out(tracker, pair,
                     "the device's copy holds different parts of the host's in turn");
    }
    /* One buffer would do only if the CPU was seen to write the data anew. */
    if (same && fresh.is_upload && same->gpu_wrote && !(is_probed && same->cpu_may_have_written))
        rule_out(tracker, same, "an upload restores what a kernel has overwritten");
    if (same)
        *same = fresh;
    else
        array_add(tracker->pairs, &fresh);
    if (tracker->pairs->len > MAX_PAIRS)
        g_array_remove_index(tracker->pairs, 0);
}

/* Pageable buffers have no steps that free them yet, so the model tells when they were freed. */
static bool is_freed_at(const struct pattern *pattern, uint32_t buffer, const struct step *step)
{
    return (step->kind == STEP_FREE && step->buffer == buffer) ||
           model_buffer(pattern->model, pattern_buffer(pattern, buffer)->source)
                   ->freed_before_call <= step->call;
}

static void forget_freed(struct copy_tracker *tracker, const struct step *step)
{
    for (guint i = tracker->pairs->len; i-- > 0;) {
        const struct pair *pair = AT(tracker->pairs, struct pair, i);
        if (is_freed_at(tracker->pattern, pair->host.buffer, step) ||
            is_freed_at(tracker->pattern, pair->device.buffer, step))
            g_array_remove_index(tracker->pairs, i);
    }
}

void pattern_rule_out_sharing(struct pattern *pattern)
{
    g_autofree const char **reasons = g_new0(const char *, pattern->group_count);
    g_autoptr(GArray) pairs = ARRAY_OF(struct pair);
    struct copy_tracker tracker = {.pattern = pattern, .pairs = pairs, .reasons = reasons};
    if (!pattern->model->touches)
        return;
    FOR_EACH(struct step, step, pattern->steps) {
        follow_gap(&tracker, step);
        forget_freed(&tracker, step);
        if (step_is_copy(step) &&
            pattern_buffer(pattern, step->device.buffer)->shared_as == NO_MODE)
            follow_copy(&tracker, step);
        else if (step->kind == STEP_KERNEL)
            follow_kernel(&tracker, step);
    }
    FOR_EACH(struct pattern_buffer, buffer, pattern->buffers) {
        if (!reasons[buffer->group])
            continue;
        buffer->can_share = false;
        pattern->divergence = reasons[buffer->group];
    }
    if (pattern->divergence)
        pattern_note(pattern,
                     "Some buffers keep their copies in every mode, since one shared buffer could "
                     "change the results: %s.",
                     pattern->divergence);
}
