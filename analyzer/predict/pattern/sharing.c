/* Gives buffers that the program shares with the GPU the copies that it would otherwise need: an
 * upload before a kernel gets what the CPU wrote, and a download before the CPU reads results. */
#include "predict/pattern/passes.h"

#define MAX_UNREAD_SPANS 256

struct use {
    struct span span;
    uint32_t stream, step;
};

/* The state of one of the pattern's buffers. */
struct buffer_state {
    uint32_t version; /* counts the CPU's writes */
    bool is_ever_written;
    GArray *unread; /* the last use of each span since the CPU read the buffer */
};

struct sharing {
    struct pattern *pattern;
    struct buffer_state *states;
    GArray *live;         /* the shared buffers that kernels have been given */
    GHashTable *uploaded; /* buffer and offset -> version */
    GArray *insertions;
};

static bool is_filled(const struct sharing *sharing, uint32_t buffer)
{
    return touches_filled_at_alloc(sharing->pattern->model,
                                   pattern_buffer(sharing->pattern, buffer)->source) !=
           TRACE_ANSWER_NO;
}

/* Where touches are unknown, the CPU is taken to read a buffer unless it is plainly an input. */
static bool is_read(const struct sharing *sharing, struct touch touch, uint32_t buffer)
{
    uint32_t source = pattern_buffer(sharing->pattern, buffer)->source;
    if (touch.touched == 0 || touches_by_gpu(sharing->pattern->model, source) == TRACE_ANSWER_YES)
        return touch.touched != 0;
    return touch.written <= 0 && !sharing->states[buffer].is_ever_written &&
           (touch.touched > 0 || !is_filled(sharing, buffer));
}

static void insert(struct sharing *sharing, enum step_kind kind, struct use use, uint32_t anchor)
{
    struct pattern_buffer *device = pattern_buffer(sharing->pattern, use.span.buffer);
    struct step step = step_new(kind);
    *(kind == STEP_UPLOAD ? &device->uploaded : &device->downloaded) = true;
    step.site = pattern_step(sharing->pattern, use.step)->site;
    step.stream = use.stream;
    step.thread = pattern_step(sharing->pattern, use.step)->thread;
    step.host = step.device = use.span;
    step.host.buffer = device->partner;
    step.size_bytes = step.row_bytes = use.span.size_bytes;
    step.is_blocking = pattern_stream(sharing->pattern, use.stream)->is_legacy;
    array_add(sharing->insertions, &(struct insertion){anchor, step});
}

static void follow_kernel(struct sharing *sharing, uint32_t index)
{
    const struct step *step = pattern_step(sharing->pattern, index);
    for (uint32_t i = 0; i < step->span_count; i++) {
        struct use use = {step_span(sharing->pattern, step, i)->span, step->stream, index};
        struct buffer_state *state = &sharing->states[use.span.buffer];
        struct key key = {use.span.buffer, use.span.offset, 0};
        if (pattern_buffer(sharing->pattern, use.span.buffer)->shared_as == NO_MODE ||
            !use.span.size_bytes)
            continue;
        if (!state->unread) {
            state->unread = ARRAY_OF(struct use);
            state->version += is_filled(sharing, use.span.buffer);
            array_add(sharing->live, &use.span.buffer);
        }
        if (state->version && index_get(sharing->uploaded, key) != state->version)
            insert(sharing, STEP_UPLOAD, use, index);
        index_set(sharing->uploaded, key, state->version);
        guint at = 0;
        while (at < state->unread->len &&
               AT(state->unread, struct use, at)->span.offset != use.span.offset)
            at++;
        if (at < MAX_UNREAD_SPANS)
            *AT(g_array_set_size(state->unread, MAX(state->unread->len, at + 1)), struct use, at) =
                use;
    }
}

/* Adds downloads for what the CPU reads in this step's window. In the default stream a download
 * comes just before the wait; in another stream, just after its kernel. */
static void follow_window(struct sharing *sharing, uint32_t index)
{
    uint32_t window = pattern_step(sharing->pattern, index)->window;
    FOR_EACH(uint32_t, buffer, sharing->live) {
        struct buffer_state *state = &sharing->states[*buffer];
        struct touch touch = pattern_touch(sharing->pattern, window, *buffer);
        if (state->unread && is_read(sharing, touch, *buffer)) {
            FOR_EACH(struct use, use, state->unread)
                insert(sharing, STEP_DOWNLOAD, *use,
                       pattern_stream(sharing->pattern, use->stream)->is_legacy
                           ? MAX(index - 1, use->step + 1)
                           : use->step + 1);
            g_array_set_size(state->unread, 0);
        }
        state->version += touch.written > 0;
        state->is_ever_written |= touch.written > 0;
    }
}

static void follow_steps(struct sharing *sharing)
{
    uint32_t window = NONE;
    for (uint32_t i = 0; i < sharing->pattern->steps->len; i++) {
        const struct step *step = pattern_step(sharing->pattern, i);
        if (step->window != NONE && step->window != window)
            follow_window(sharing, i);
        window = step->window == NONE ? window : step->window;
        if (step->kind == STEP_KERNEL)
            follow_kernel(sharing, i);
        for (guint j = 0; step->kind == STEP_FREE && j < sharing->live->len; j++)
            if (*AT(sharing->live, uint32_t, j) == step->buffer)
                g_array_remove_index_fast(sharing->live, j);
    }
}

static void move_gap(struct step *to, struct step *from)
{
    to->gap_ns = from->gap_ns;
    to->faults_ns = from->faults_ns;
    to->window = from->window;
    from->gap_ns = from->faults_ns = 0;
    from->window = NONE;
}

/* Inserts the copies. An upload takes over the gap in which the CPU wrote. The host partner of a
 * copied buffer is allocated and freed together with that buffer. */
static void merge(struct pattern *pattern, GArray *insertions)
{
    g_autoptr(GArray) steps = ARRAY_OF(struct step);
    guint next = 0;
    g_array_sort(insertions, insertion_compare);
    for (uint32_t i = 0; i < pattern->steps->len; i++) {
        struct step step = *pattern_step(pattern, i);
        for (; next < insertions->len && AT(insertions, struct insertion, next)->anchor == i;
             next++) {
            struct step *copy = &AT(insertions, struct insertion, next)->step;
            if (copy->kind == STEP_UPLOAD && (step.gap_ns || step.faults_ns) &&
                copy->thread == step.thread)
                move_gap(copy, &step);
            array_add(steps, copy);
        }
        const struct pattern_buffer *buffer =
            step.buffer == NONE ? NULL : pattern_buffer(pattern, step.buffer);
        if (buffer && buffer->shared_as != NO_MODE && (buffer->uploaded || buffer->downloaded)) {
            struct step partner = step;
            partner.buffer = buffer->partner;
            partner.ends_segment = false;
            move_gap(&partner, &step);
            array_add(steps, &partner);
        }
        array_add(steps, &step);
    }
    pattern_set_steps(pattern, steps);
}

void pattern_derive_copies(struct pattern *pattern)
{
    g_autofree struct buffer_state *states = g_new0(struct buffer_state, pattern->buffers->len);
    g_autoptr(GArray) live = ARRAY_OF(uint32_t);
    g_autoptr(GArray) insertions = ARRAY_OF(struct insertion);
    g_autoptr(GHashTable) uploaded = index_new();
    if (!pattern->model->touches)
        return;
    follow_steps(&(struct sharing){pattern, states, live, uploaded, insertions});
    merge(pattern, insertions);
    FOR_EACH(struct kernel_span, use, pattern->spans) {
        const struct pattern_buffer *buffer = pattern_buffer(pattern, use->span.buffer);
        if (buffer->shared_as == NO_MODE)
            continue;
        use->writes |= buffer->downloaded;
        use->reads |= buffer->uploaded || !use->writes;
    }
    for (uint32_t i = 0; i < pattern->buffers->len; i++)
        if (states[i].unread)
            g_array_unref(states[i].unread);
}
