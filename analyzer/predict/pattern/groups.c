/* Finds how buffers belong together. The two sides of a copy, and all from one allocation site,
 * must change their mode as a group. */
#include "predict/pattern/passes.h"

static uint32_t root_of(uint32_t *parents, uint32_t buffer)
{
    while (parents[buffer] != buffer)
        buffer = parents[buffer] = parents[parents[buffer]];
    return buffer;
}

static void join(uint32_t *parents, uint32_t a, uint32_t b)
{
    a = root_of(parents, a);
    b = root_of(parents, b);
    parents[MAX(a, b)] = MIN(a, b);
}

void pattern_group_buffers(struct pattern *pattern)
{
    g_autofree uint32_t *parents = g_new(uint32_t, pattern->buffers->len);
    g_autoptr(GHashTable) firsts = index_new();
    for (uint32_t i = 0; i < pattern->buffers->len; i++) {
        const struct pattern_buffer *buffer = pattern_buffer(pattern, i);
        /* A pageable buffer's site is only that of its first copy. */
        struct key key = {buffer->site, buffer->is_inferred ? buffer->source : NONE, 0};
        parents[i] = i;
        if (index_get(firsts, key) == NONE)
            index_set(firsts, key, i);
        join(parents, i, index_get(firsts, key));
    }
    FOR_EACH(struct step, step, pattern->steps)
        if (step_is_copy(step))
            join(parents, step->host.buffer, step->device.buffer);
    for (uint32_t i = 0; i < pattern->buffers->len; i++) {
        uint32_t root = root_of(parents, i);
        pattern_buffer(pattern, i)->group =
            root == i ? pattern->group_count++ : pattern_buffer(pattern, root)->group;
    }
}

void pattern_find_successors(struct pattern *pattern)
{
    g_autoptr(GHashTable) used_places = index_new();
    g_autofree bool *is_copied = g_new0(bool, pattern->buffers->len);
    FOR_EACH(struct step, step, pattern->steps) {
        if (!step_is_copy(step))
            continue;
        struct key place = {step->device.buffer, step->device.offset, step->kind};
        pattern_buffer(pattern, step->host.buffer)->is_successor |=
            !is_copied[step->host.buffer] && index_get(used_places, place) != NONE;
        is_copied[step->host.buffer] = true;
        index_set(used_places, place, 0);
    }
}
