#include "pattern/spans.h"

#include <stdlib.h>

struct pointer {
    uint32_t buffer;
    uint64_t offset;
};

struct span_finder {
    struct pattern *pattern;
    const uint32_t *buffer_of;
    GArray *pointers;                /* all that kernels are given, sorted and distinct */
    uint32_t recent[STEP_MAX_SPANS]; /* the live device buffers last copied, newest first */
    uint32_t recent_count;
};

static int by_place(gconstpointer a, gconstpointer b)
{
    const struct pointer *x = a, *y = b;
    return x->buffer != y->buffer ? COMPARE(x->buffer, y->buffer) : COMPARE(x->offset, y->offset);
}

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
    const struct model *model = pattern->model;
    struct span_finder *finder = g_new(struct span_finder, 1);
    *finder = (struct span_finder){pattern, buffer_of, ARRAY_OF(struct pointer), {0}, 0};
    g_autoptr(GHashTable) seen = index_new();
    FOR_EACH(struct op, op, model->ops) {
        for (uint32_t i = 0; op->shape->op == TRACE_OP_LAUNCH && i < op->part_count; i++) {
            const struct part *part = model_part(model, op, i);
            struct pointer pointer = {device_buffer(finder, part), part->offset};
            if (pointer.buffer != NONE)
                index_item(seen, (struct key){pointer.buffer, pointer.offset, 0}, finder->pointers,
                           &pointer);
        }
    }
    g_array_sort(finder->pointers, by_place);
    return finder;
}

void span_finder_free(struct span_finder *finder)
{
    g_array_unref(finder->pointers);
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

/* A pointer reaches as far as the next one that any kernel gets into the same buffer. */
static uint64_t reach_of(const struct span_finder *finder, struct pointer pointer)
{
    const GArray *all = finder->pointers;
    const struct pointer *found = bsearch(&pointer, all->data, all->len, sizeof(pointer), by_place);
    bool has_next =
        found + 1 < AT(all, struct pointer, all->len) && found[1].buffer == found->buffer;
    uint64_t end =
        has_next ? found[1].offset : pattern_buffer(finder->pattern, pointer.buffer)->size_bytes;
    return excess(end, pointer.offset);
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
            span.size_bytes = reach_of(finder, (struct pointer){span.buffer, span.offset});
            add_guess(pattern, step, span);
        }
    }
    if (!step->is_exact)
        add_unnamed(finder, op, step);
}
