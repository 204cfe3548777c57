/* A pattern's arrays, and what the passes that build it share. */
#include "predict/pattern/passes.h"

/* Pessimistic costs for step_rough_ns: pageable copies, faults, first touch and pinning. */
#define SLOW_COPY_NS_PER_BYTE 0.2
#define SLOW_ALLOC_NS_PER_BYTE 0.4
#define SLOW_CALL_NS 5000.0
#define SLOW_HANDOVER_NS 50000.0
/* A kernel on mapped memory is at worst this many times slower. */
#define BUS_SLOWDOWN 80

void pattern_note(struct pattern *pattern, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    if (!g_ptr_array_find_with_equal_func(pattern->notes, text, g_str_equal, NULL))
        g_ptr_array_add(pattern->notes, g_steal_pointer(&text));
}

void step_visit_buffers(const struct pattern *pattern, struct step *step,
                        void (*visit)(void *data, uint32_t *buffer), void *data)
{
    for (uint32_t i = 0; i < step->access_count; i++) {
        visit(data, &step_access(pattern, step, i)->host.buffer);
        visit(data, &step_access(pattern, step, i)->device.buffer);
    }
    for (uint32_t i = 0; i < step->span_count; i++)
        visit(data, &step_span(pattern, step, i)->span.buffer);
    if (step_is_copy(step)) {
        visit(data, &step->host.buffer);
        visit(data, &step->device.buffer);
    }
    if (step_is_lifetime(step))
        visit(data, &step->buffer);
}

double step_span_bytes(const struct pattern *pattern, const struct step *step)
{
    double bytes = 0;
    for (uint32_t i = 0; i < step->span_count; i++)
        bytes += (double)step_span(pattern, step, i)->span.size_bytes;
    return bytes;
}

/* Spans share the bus and the kernel's time, so their costs do not simply add up. */
double step_mapped_ns(const struct pattern *pattern, const struct step *step, uint32_t mask)
{
    double all_ns = 0, chosen_ns = 0, largest_ns = 0;
    for (uint32_t i = 0; i < step->span_count; i++) {
        double ns = step_span(pattern, step, i)->mapped_ns;
        all_ns += ns;
        chosen_ns += mask >> i & 1 ? ns : 0;
        largest_ns = mask >> i & 1 ? MAX(largest_ns, ns) : largest_ns;
    }
    if (chosen_ns == all_ns)
        return mask ? step->all_mapped_ns : 0;
    return MAX(step->all_mapped_ns * chosen_ns / all_ns, largest_ns);
}

double step_rough_ns(const struct pattern *pattern, const struct step *step)
{
    if (step_is_copy(step))
        return SLOW_HANDOVER_NS + SLOW_COPY_NS_PER_BYTE * (double)step->size_bytes;
    if (step->kind == STEP_ALLOC)
        return SLOW_HANDOVER_NS +
               SLOW_ALLOC_NS_PER_BYTE * (double)pattern_buffer(pattern, step->buffer)->size_bytes;
    double kernel_ns = (double)step->duration_ns + step->remote_ns;
    if (step->is_measured)
        return SLOW_CALL_NS + kernel_ns + step->all_mapped_ns;
    return SLOW_CALL_NS + kernel_ns +
           MIN(BUS_NS_PER_BYTE * step_span_bytes(pattern, step), BUS_SLOWDOWN * kernel_ns);
}

double steps_longest_gaps_ns(const struct step *steps, uint32_t count)
{
    double gaps_ns[PATTERN_MAX_THREADS] = {0}, longest_ns = 0;
    for (const struct step *step = steps; step < steps + count; step++) {
        gaps_ns[step->thread] += (double)step->gap_ns;
        longest_ns = MAX(longest_ns, gaps_ns[step->thread]);
    }
    return longest_ns;
}

/* Threads cannot skip their gaps, as one thread does while the GPU is idle. */
double segment_rough_ns(const struct pattern *pattern, const struct segment *segment)
{
    const struct step *steps = pattern_step(pattern, segment->first_step);
    double steps_ns = 0;
    bool has_threads = false;
    for (const struct step *step = steps; step < steps + segment->step_count; step++) {
        steps_ns += step_rough_ns(pattern, step);
        has_threads |= step->thread != steps->thread;
    }
    return steps_ns + (has_threads ? steps_longest_gaps_ns(steps, segment->step_count) : 0);
}

int insertion_compare(gconstpointer a, gconstpointer b)
{
    static const int rank[] = {[STEP_UPLOAD] = 1, [STEP_DOWNLOAD] = 0, [STEP_FREE] = 1};
    const struct insertion *x = a, *y = b;
    return x->anchor != y->anchor ? COMPARE(x->anchor, y->anchor)
                                  : rank[x->step.kind] - rank[y->step.kind];
}

void pattern_set_steps(struct pattern *pattern, GArray *steps)
{
    g_array_ref(steps);
    g_array_unref(pattern->steps);
    pattern->steps = steps;
    for (uint32_t i = 0, first = 0, count = 0; i < steps->len; i++) {
        if (!pattern_step(pattern, i)->ends_segment)
            continue;
        if (count == pattern->segments->len)
            array_add(pattern->segments, &(struct segment){.weight = 1});
        struct segment *segment = AT(pattern->segments, struct segment, count++);
        segment->first_step = first;
        segment->step_count = i + 1 - first;
        first = i + 1;
    }
}

struct pattern *pattern_new(const struct model *model, const struct pattern_request *request)
{
    return NEW_STRUCT(struct pattern, .model = model, .request = *request,
                      .gpus = ARRAY_OF(uint32_t), .buffers = ARRAY_OF(struct pattern_buffer),
                      .steps = ARRAY_OF(struct step), .spans = ARRAY_OF(struct kernel_span),
                      .accesses = ARRAY_OF(struct access), .segments = ARRAY_OF(struct segment),
                      .streams = ARRAY_OF(struct stream),
                      .notes = g_ptr_array_new_with_free_func(g_free));
}

bool pattern_keep_copies_blocking(struct pattern *pattern)
{
    bool has_changed = false;
    FOR_EACH(struct step, step, pattern->steps)
        if (step_is_copy(step) && !step->is_blocking && step->size_bytes > STAGED_BYTES &&
            pattern_buffer(pattern, step->host.buffer)->mode == MODE_PAGEABLE)
            step->is_blocking = has_changed = true;
    return has_changed;
}

void pattern_free(struct pattern *pattern)
{
    if (!pattern)
        return;
    GArray *arrays[] = {pattern->buffers,  pattern->steps,   pattern->spans, pattern->accesses,
                        pattern->segments, pattern->streams, pattern->gpus};
    for (size_t i = 0; i < G_N_ELEMENTS(arrays); i++)
        g_array_unref(arrays[i]);
    g_ptr_array_unref(pattern->notes);
    g_free(pattern);
}
