/* Searches for a mode for each group of buffers that beats any single mode for all of them. */
#include "predict/replay/internal.h"

#define MAX_GROUPS 6 /* are tried singly; the rest keep the best single mode */
#define SEARCH_NS 2000000000ull
#define CONFIRMING_ROUNDS 5

struct group_traffic {
    uint32_t group;
    double bytes;
};

static int by_bytes(gconstpointer a, gconstpointer b)
{
    const struct group_traffic *x = a, *y = b;
    return COMPARE(y->bytes, x->bytes);
}

/* Sorts groups by bytes copied, most first. Each copy adds 256 KiB for its latency. */
static GArray *rank_groups(const struct pattern *pattern)
{
    GArray *groups = g_array_set_size(ARRAY_OF(struct group_traffic), pattern->group_count);
    for (uint32_t i = 0; i < groups->len; i++)
        AT(groups, struct group_traffic, i)->group = i;
    FOR_EACH(struct segment, segment, pattern->segments) {
        for (uint32_t i = 0; i < segment->step_count; i++) {
            const struct step *step = pattern_step(pattern, segment->first_step + i);
            if (step_is_copy(step))
                AT(groups, struct group_traffic,
                   pattern_buffer(pattern, step->device.buffer)->group)
                    ->bytes += segment->weight * (double)(step->size_bytes + 256 * KIB);
        }
    }
    g_array_sort(groups, by_bytes);
    return g_array_set_size(groups, MIN(groups->len, MAX_GROUPS));
}

/* The fastest mode whose traits, as far as `mask` covers them, are `traits`. */
static enum mode fastest(const struct estimates *estimates, unsigned mask, unsigned traits)
{
    enum mode best = NO_MODE;
    for (enum mode mode = 0; mode < MODE_COUNT; mode++)
        if (!estimates->modes[mode].unavailable &&
            (mode_table[mode].traits & (mask | CPU_UNCACHED)) == traits &&
            (best == NO_MODE ||
             estimates->modes[mode].predicted_ns < estimates->modes[best].predicted_ns))
            best = mode;
    return best;
}

static bool suits(const struct pattern *pattern, uint32_t group, enum mode mode)
{
    FOR_EACH(struct pattern_buffer, buffer, pattern->buffers)
        if (buffer->group == group && mode_has(mode, SHARED) && !buffer->can_share)
            return false;
    return mode != NO_MODE;
}

/* Tries other modes for one group at a time. A gain counts only if it shows twice. */
static void improve_each_group(const struct assignment_search *search, struct layout *layout,
                               enum mode *modes)
{
    const struct estimates *estimates = search->estimates;
    const unsigned family = SHARED | PAGE_LOCKED;
    const enum mode options[] = {fastest(estimates, family, family),
                                 fastest(estimates, family, PAGE_LOCKED),
                                 fastest(estimates, family, 0), fastest(estimates, family, SHARED)};
    g_autoptr(GArray) groups = rank_groups(estimates->pattern);
    uint64_t deadline_ns = MIN(clock_now_ns() + SEARCH_NS, search->deadline_ns);
    double best_ns = estimates->modes[layout->mode].predicted_ns;
    for (const enum mode *option = options; option < options + G_N_ELEMENTS(options); option++) {
        FOR_EACH(struct group_traffic, traffic, groups) {
            enum mode *mode = &modes[traffic->group], before = *mode;
            if (*option == before || !suits(estimates->pattern, traffic->group, *option) ||
                clock_now_ns() > deadline_ns)
                continue;
            *mode = *option;
            double ns = search->execute(search->context, layout).total_ns;
            if (ns >= 0 && ns * CLEAR_GAIN < best_ns)
                ns = MAX(ns, search->execute(search->context, layout).total_ns);
            if (ns >= 0 && ns * CLEAR_GAIN < best_ns)
                best_ns = ns;
            else
                *mode = before;
        }
    }
}

static bool confirm(const struct assignment_search *search, const struct layout *layout,
                    struct assignment *assignment)
{
    struct layout single = {layout->pattern, layout->mode, layout->scale, NULL};
    struct timing of_mix[CONFIRMING_ROUNDS], of_single[CONFIRMING_ROUNDS];
    for (size_t i = 0; i < CONFIRMING_ROUNDS; i++)
        if ((of_mix[i] = search->execute(search->context, layout)).total_ns < 0 ||
            (of_single[i] = search->execute(search->context, &single)).total_ns < 0)
            return false;
    estimate_from_timings(&assignment->estimate, of_mix, CONFIRMING_ROUNDS);
    estimate_from_timings(&assignment->single_estimate, of_single, CONFIRMING_ROUNDS);
    return assignment->estimate.predicted_ns * MIXED_MODES_GAIN <
               assignment->single_estimate.predicted_ns &&
           assignment->estimate.high_ns < assignment->single_estimate.predicted_ns;
}

struct assignment *assignment_search(const struct assignment_search *search)
{
    const struct pattern *pattern = search->estimates->pattern;
    enum mode single = fastest(search->estimates, 0, 0);
    bool is_mixed = false;
    if (single == NO_MODE || pattern->group_count < 2)
        return NULL;
    struct assignment *assignment =
        g_malloc0(sizeof(*assignment) + pattern->group_count * sizeof(enum mode));
    struct layout layout = {pattern, single, 1, assignment->modes};
    assignment->single = single;
    for (uint32_t i = 0; i < pattern->group_count; i++)
        assignment->modes[i] = single;
    improve_each_group(search, &layout, assignment->modes);
    for (uint32_t i = 0; i < pattern->group_count; i++)
        is_mixed |= assignment->modes[i] != assignment->modes[0];
    if (is_mixed && confirm(search, &layout, assignment))
        return assignment;
    g_free(assignment);
    return NULL;
}
