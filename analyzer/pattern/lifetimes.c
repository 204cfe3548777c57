/* Adds and moves allocations and frees, so that in every mode a buffer exists while it is used.
 * Pageable memory has none recorded, and a shared buffer must also be there for the CPU. */
#include "pattern/passes.h"

struct life {
    uint32_t first_use, last_use; /* steps; NONE if it has none */
    uint32_t alloc, free;
};

/* A step to put at the start or the end of a segment. */
struct addition {
    uint32_t segment;
    struct step step;
};

static void note_use(struct life *lives, uint32_t buffer, uint32_t step)
{
    lives[buffer].first_use = MIN(lives[buffer].first_use, step);
    lives[buffer].last_use = step;
}

static void note_uses(const struct pattern *pattern, struct life *lives, uint32_t index)
{
    const struct step *step = pattern_step(pattern, index);
    for (uint32_t i = 0; i < step->access_count; i++) {
        note_use(lives, step_access(pattern, step, i)->host.buffer, index);
        note_use(lives, step_access(pattern, step, i)->device.buffer, index);
    }
    for (uint32_t i = 0; i < step->span_count; i++)
        note_use(lives, step_span(pattern, step, i)->span.buffer, index);
    if (step_is_copy(step)) {
        note_use(lives, step->host.buffer, index);
        note_use(lives, step->device.buffer, index);
    }
    if (step->kind == STEP_ALLOC)
        lives[step->buffer].alloc = index;
    if (step->kind == STEP_FREE)
        lives[step->buffer].free = index;
}

static void add(GArray *additions, uint32_t segment, enum step_kind kind, uint32_t buffer,
                bool is_untimed)
{
    struct addition addition = {segment, step_new(kind)};
    addition.step.buffer = buffer;
    addition.step.is_untimed = is_untimed;
    array_add(additions, &addition);
}

static void cancel(struct pattern *pattern, uint32_t step)
{
    if (step != NONE)
        pattern_step(pattern, step)->kind = STEP_PAUSE;
}

static void settle(struct pattern *pattern, uint32_t index, struct life life,
                   const uint32_t *segment_of, bool is_folded, GArray *additions)
{
    const struct pattern_buffer *buffer = pattern_buffer(pattern, index);
    uint32_t first = MIN(life.first_use, life.free);
    uint32_t last = life.last_use == NONE ? life.alloc : life.last_use;
    /* An access comes before its step's call, so one at the allocation is too early. */
    if (first != NONE && life.alloc >= first) {
        cancel(pattern, life.alloc);
        add(additions, segment_of[first], STEP_ALLOC, index, is_folded);
    }
    /* What the program never frees costs it nothing, but the replay must let go of it. */
    bool is_leak = life.free == NONE && buffer->mode != MODE_PAGEABLE;
    if (last != NONE && (life.free == NONE || life.free < last)) {
        cancel(pattern, life.free);
        add(additions, segment_of[last], STEP_FREE, index, is_folded || is_leak);
    }
}

static int by_segment_then_kind(gconstpointer a, gconstpointer b)
{
    const struct addition *x = a, *y = b;
    return x->segment != y->segment ? COMPARE(x->segment, y->segment)
                                    : COMPARE(x->step.kind, y->step.kind);
}

static uint32_t append_additions(GArray *steps, const GArray *additions, uint32_t next,
                                 uint32_t segment, enum step_kind kind)
{
    for (; next < additions->len; next++) {
        const struct addition *addition = AT(additions, struct addition, next);
        if (addition->segment != segment || addition->step.kind != kind)
            break;
        array_add(steps, &addition->step);
    }
    return next;
}

static void merge(struct pattern *pattern, GArray *additions)
{
    g_autoptr(GArray) steps = ARRAY_OF(struct step);
    g_array_sort(additions, by_segment_then_kind);
    for (uint32_t i = 0, next = 0; i < pattern->segments->len; i++) {
        const struct segment *segment = AT(pattern->segments, struct segment, i);
        next = append_additions(steps, additions, next, i, STEP_ALLOC);
        g_array_append_vals(steps, pattern_step(pattern, segment->first_step), segment->step_count);
        AT(steps, struct step, steps->len - 1)->ends_segment = false;
        next = append_additions(steps, additions, next, i, STEP_FREE);
        AT(steps, struct step, steps->len - 1)->ends_segment = true;
    }
    pattern_set_steps(pattern, steps);
}

void pattern_settle_lifetimes(struct pattern *pattern, bool is_folded)
{
    g_autofree struct life *lives = g_new(struct life, pattern->buffers->len);
    g_autofree uint32_t *segment_of = g_new0(uint32_t, pattern->steps->len);
    g_autoptr(GArray) additions = ARRAY_OF(struct addition);
    for (uint32_t i = 0; i < pattern->buffers->len; i++)
        lives[i] = (struct life){NONE, NONE, NONE, NONE};
    for (uint32_t i = 0, segment = 0; i < pattern->steps->len; i++) {
        note_uses(pattern, lives, i);
        segment_of[i] = segment;
        segment += pattern_step(pattern, i)->ends_segment;
    }
    for (uint32_t i = 0; i < pattern->buffers->len; i++)
        settle(pattern, i, lives[i], segment_of, is_folded, additions);
    merge(pattern, additions);
}
