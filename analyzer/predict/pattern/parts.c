/* Joins the patterns of a long trace's parts. Each part brings buffers, streams and events of its
 * own, which does no harm: folding keeps the first segments of each kind, and so drops most. */
#include "model/interval_set.h"
#include "predict/pattern/passes.h"

/* An inferred buffer goes on from the last part if it is the first here at addresses which that
 * part mostly had. */
static void follow_inferred(struct pattern *pattern, struct earlier_parts *earlier)
{
    GArray *ranges = ARRAY_OF(struct set_interval);
    g_autofree bool *is_area_seen = g_new0(bool, pattern->model->buffers->len);
    FOR_EACH(struct pattern_buffer, buffer, pattern->buffers) {
        const struct buffer *source = model_buffer(pattern->model, buffer->source);
        struct interval range = {source->address, source->address + buffer->size_bytes};
        if (!buffer->is_inferred)
            continue;
        buffer->is_carried =
            !is_area_seen[source->area] &&
            interval_set_covered_ns(earlier->host_ranges, range) > buffer->size_bytes / 2;
        buffer->count = !buffer->is_carried;
        is_area_seen[source->area] = true;
        if (source->freed_before_call == NONE)
            array_add(ranges, &(struct set_interval){range, 0});
    }
    interval_set_merge(ranges);
    g_array_unref(earlier->host_ranges);
    earlier->host_ranges = ranges;
}

/* An allocated buffer counts in the first part that copies it. */
static void follow_allocated(struct pattern *pattern, const uint32_t *buffer_of,
                             struct earlier_parts *earlier)
{
    const struct model *model = pattern->model;
    GHashTable *counted = index_new();
    for (uint32_t i = 0; i < model->buffers->len; i++) {
        const struct buffer *source = model_buffer(model, i);
        if (source->alloc_call == NONE)
            continue;
        struct key key = {source->address, model_call(model, source->alloc_call)->start_ns, 0};
        bool was_counted = index_get(earlier->counted, key) != NONE;
        if (buffer_of[i] != NONE)
            pattern_buffer(pattern, buffer_of[i])->count = !was_counted;
        if (buffer_is_live(source) && (was_counted || buffer_of[i] != NONE))
            index_set(counted, key, 0);
    }
    g_hash_table_unref(earlier->counted);
    earlier->counted = counted;
}

void pattern_follow_buffers(struct pattern *pattern, const uint32_t *buffer_of,
                            struct earlier_parts *earlier)
{
    follow_inferred(pattern, earlier);
    follow_allocated(pattern, buffer_of, earlier);
}

static void shift_buffer(void *offset, uint32_t *buffer)
{
    *buffer += *(const uint32_t *)offset;
}

static void append_steps(struct pattern *pattern, struct pattern *part)
{
    uint32_t buffer_offset = pattern->buffers->len;
    FOR_EACH(struct step, step, part->steps) {
        step_visit_buffers(part, step, shift_buffer, &buffer_offset);
        step->first_span += pattern->spans->len;
        step->first_access += pattern->accesses->len;
        step->stream += pattern->streams->len;
        step->event += step->event == NONE ? 0 : pattern->event_count;
    }
    FOR_EACH(struct segment, segment, part->segments)
        segment->first_step += pattern->steps->len;
    FOR_EACH(struct pattern_buffer, buffer, part->buffers)
        buffer->group += pattern->group_count;
    GArray *to[] = {pattern->buffers,  pattern->steps,    pattern->spans,
                    pattern->accesses, pattern->segments, pattern->streams};
    GArray *from[] = {part->buffers,  part->steps,    part->spans,
                      part->accesses, part->segments, part->streams};
    for (size_t i = 0; i < G_N_ELEMENTS(to); i++)
        g_array_append_vals(to[i], from[i]->data, from[i]->len);
    pattern->event_count += part->event_count;
    pattern->group_count += part->group_count;
}

void pattern_append(struct pattern *pattern, struct pattern *part)
{
    if (!pattern->buffers->len) { /* the first part that has buffers chooses the GPUs */
        FOR_EACH(struct stream, stream, pattern->streams)
            stream->device = part->has_only_main ? part->device : stream->device;
        pattern->device = part->device;
        pattern->has_only_main = part->has_only_main;
        pattern->memory_rate = part->memory_rate;
    }
    append_steps(pattern, part);
    for (enum mode mode = 0; mode < MODE_COUNT; mode++)
        pattern->bytes_by_mode[mode] += part->bytes_by_mode[mode];
    pattern_name_mode(pattern);
    pattern->has_inferred_reallocs |= part->has_inferred_reallocs;
    pattern->divergence = part->divergence ? part->divergence : pattern->divergence;
    pattern->unfolded_steps += part->unfolded_steps;
    pattern->idle_ns += part->idle_ns;
    pattern->recorded.run_ns += part->recorded.run_ns;
    pattern->recorded.gaps_ns += part->recorded.gaps_ns;
    pattern->recorded.lifetimes_ns += part->recorded.lifetimes_ns;
    pattern->recorded.transfers_ns += part->recorded.transfers_ns;
    pattern->recorded.kernels_ns += part->recorded.kernels_ns;
    pattern->recorded.cpu_faults_ns += part->recorded.cpu_faults_ns;
    for (guint i = 0; i < part->notes->len; i++)
        pattern_note(pattern, "%s", (const char *)part->notes->pdata[i]);
    pattern_free(part);
}
