#include "pattern/spans.h"

struct span_finder {
    struct pattern *pattern;
    const uint32_t *buffer_of;
    uint32_t recent[STEP_MAX_SPANS]; /* the live device buffers last copied, newest first */
    uint32_t recent_count;
};

static uint32_t device_buffer(const struct span_finder *finder, const struct part *part)
{
    uint32_t index = finder->buffer_of[part->buffer];
    if (index == NONE)
        return NONE;
    const struct pattern_buffer *buffer = pattern_buffer(finder->pattern, index);
    return buffer->mode == MODE_NONE && buffer->can_share ? index : NONE;
}

struct span_finder *span_finder_new(struct pattern *pattern, const uint32_t *buffer_of)
{
    struct span_finder *finder = g_new(struct span_finder, 1);
    *finder = (struct span_finder){.pattern = pattern, .buffer_of = buffer_of};
    return finder;
}

void span_finder_free(struct span_finder *finder)
{
    g_free(finder);
}

void span_finder_follow(struct span_finder *finder, const struct step *step)
{
    uint32_t buffer = step_is_copy(step) ? step->device.buffer : step->buffer;
    uint32_t kept[STEP_MAX_SPANS], count = 0;
    if (step_is_copy(step) && pattern_buffer(finder->pattern, buffer)->can_share)
        kept[count++] = buffer;
    for (uint32_t i = 0; i < finder->recent_count && count < STEP_MAX_SPANS; i++)
        if (finder->recent[i] != buffer)
            kept[count++] = finder->recent[i];
    memcpy(finder->recent, kept, count * sizeof(*kept));
    finder->recent_count = count;
}

/* Keeps each range once, and of too many the largest. */
static void add_span(struct pattern *pattern, struct step *step, struct kernel_span added)
{
    struct kernel_span *smallest = NULL;
    for (uint32_t i = 0; i < step->span_count; i++) {
        struct kernel_span *known = step_span(pattern, step, i);
        if (known->span.buffer == added.span.buffer && known->span.offset == added.span.offset)
            return;
        if (!smallest || known->span.size_bytes < smallest->span.size_bytes)
            smallest = known;
    }
    if (step->span_count < STEP_MAX_SPANS) {
        array_add(pattern->spans, &added);
        step->span_count++;
    } else if (smallest->span.size_bytes < added.span.size_bytes) {
        *smallest = added;
    }
}

/* Kernels are taken to read what the program uploads, and to write what it downloads. */
static void add_guess(struct pattern *pattern, struct step *step, struct span span)
{
    const struct pattern_buffer *buffer = pattern_buffer(pattern, span.buffer);
    add_span(pattern, step, (struct kernel_span){span, buffer->uploaded, buffer->downloaded});
}

/* Data that is copied gets used, even where no argument shows by whom. */
static void add_unnamed(struct span_finder *finder, const struct op *op, struct step *step)
{
    bool is_blind = op->shape->op == TRACE_OP_GRAPH_LAUNCH || op->shape->flags & TRACE_CALL_PARTIAL;
    for (uint32_t i = 0; i < finder->recent_count; i++) {
        const struct pattern_buffer *buffer = pattern_buffer(finder->pattern, finder->recent[i]);
        if (is_blind || !model_buffer(finder->pattern->model, buffer->source)->in_kernel)
            add_guess(finder->pattern, step,
                      (struct span){finder->recent[i], 0, buffer->size_bytes});
    }
}

void span_finder_fill(struct span_finder *finder, const struct op *op, struct step *step)
{
    struct pattern *pattern = finder->pattern;
    step->first_span = pattern->spans->len;
    step->is_exact = op->shape->op == TRACE_OP_COPY || op->shape->op == TRACE_OP_MEMSET;
    for (uint32_t i = 0; i < op->part_count; i++) {
        const struct part *part = model_part(pattern->model, op, i);
        struct span span = {device_buffer(finder, part), part->offset, part->size_bytes};
        if (span.buffer == NONE)
            continue;
        if (step->is_exact) {
            add_span(pattern, step, (struct kernel_span){span, i % 2 == 1, i % 2 == 0});
        } else if (op->shape->op == TRACE_OP_LAUNCH) {
            span.size_bytes = part->span_bytes;
            add_guess(pattern, step, span);
        }
    }
    if (!step->is_exact)
        add_unnamed(finder, op, step);
}
