/* Anchors the predictions to the recording, so that what was measured is not guessed again. */
#include <math.h>

#include "predict/estimate/estimate.h"

/* The recording is one run, which may have been this much faster or slower than the usual one. */
#define RECORDING_VARIATION 0.1
/* Of what a mode saves in the CPU's accesses. This fitted 21 programs on an H200 best. */
#define UNFELT_ACCESS_SHARE 0.33

/* The cost that moves the data in this mode. */
static enum expense moving_expense(enum mode mode)
{
    return mode_copies(mode)          ? EXPENSE_COPIES
           : mode_has(mode, MIGRATES) ? EXPENSE_FAULTS
                                      : EXPENSE_KERNELS;
}

/* How much of the cost a mode has, in the terms in which the recording shows it. Of the gaps, only
 * the difference from the recorded ones counts. */
static double cost_ns(const struct estimates *estimates, const struct estimate *estimate,
                      enum expense expense)
{
    if (expense == EXPENSE_CPU_ACCESS)
        return estimate->threads.gaps_ns - estimates->pattern->recorded.gaps_ns;
    return expense == EXPENSE_ALLOCATION ? estimate->threads.lifetimes_ns
                                         : estimate->expenses_ns[expense];
}

/* Threads that work side by side spend more time than the run takes. */
static double run_ns_per_thread_ns(const struct estimate *own)
{
    double threads_ns = own->threads.gaps_ns + own->threads.lifetimes_ns + own->threads.calls_ns;
    return MIN(own->predicted_ns / MAX(threads_ns, 1), 1);
}

/* Allocations and gaps are timed alike in the recording and the replay. The rest of the miss is in
 * waits for the GPU. It goes to moving the data, as far as the recording has room for that. */
static void find_misses(struct estimates *estimates)
{
    const struct recorded_times *recorded = &estimates->pattern->recorded;
    const struct estimate *own = estimates->current;
    enum expense moving = moving_expense(estimates->pattern->recorded_mode);
    double *misses_ns = estimates->misses_ns, moving_ns = cost_ns(estimates, own, moving);
    double measured_ns = moving == EXPENSE_COPIES ? recorded->transfers_ns
                                                  : recorded->kernels_ns + recorded->cpu_faults_ns;
    double share = run_ns_per_thread_ns(own);
    misses_ns[EXPENSE_ALLOCATION] = share * (recorded->lifetimes_ns - own->threads.lifetimes_ns);
    /* In managed memory, a replay's gaps differ from the recorded ones by their faults. */
    misses_ns[EXPENSE_CPU_ACCESS] =
        moving == EXPENSE_FAULTS ? 0 : share * -cost_ns(estimates, own, EXPENSE_CPU_ACCESS);
    double rest_ns = recorded->run_ns - own->predicted_ns - misses_ns[EXPENSE_ALLOCATION] -
                     misses_ns[EXPENSE_CPU_ACCESS];
    misses_ns[moving] = CLAMP(rest_ns, -moving_ns, MAX(measured_ns - moving_ns, 0));
    estimates->other_miss_ns = rest_ns - misses_ns[moving];
}

/* A correction of a mode's time, with how far it may be too high or too low. */
struct correction {
    double ns, below_ns, above_ns;
};

/* The share of the copying that the mode does as the recording did. A large pageable copy goes at
 * the CPU's pace and a page-locked one at the link's, so a miss in one says little of the other. */
static double share_copied_alike(const struct pattern *pattern, enum mode mode)
{
    const struct layout layout = {pattern, mode, 1, NULL};
    double all_ns = 0, alike_ns = 0;
    FOR_EACH(struct segment, segment, pattern->segments) {
        for (uint32_t i = 0; i < segment->step_count; i++) {
            const struct step *step = pattern_step(pattern, segment->first_step + i);
            if (!step_is_copy(step))
                continue;
            bool was_pageable = pattern_buffer(pattern, step->host.buffer)->mode == MODE_PAGEABLE;
            bool is_pageable = layout_mode(&layout, step->host.buffer) == MODE_PAGEABLE;
            double ns = segment->weight * step_rough_ns(pattern, step);
            all_ns += ns;
            alike_ns += was_pageable == is_pageable || step->size_bytes <= STAGED_BYTES ? ns : 0;
        }
    }
    return all_ns > 0 ? alike_ns / all_ns : 1;
}

/* A mode may leave the data in a nearer cache. The pattern's bare accesses feel all of that gain,
 * but a program also computes, and so takes up to twice as long as they do. */
static double unfelt_gain_ns(const struct estimates *estimates, const struct estimate *estimate)
{
    double access_ns = estimate->expenses_ns[EXPENSE_CPU_ACCESS];
    double gain_ns = estimates->current->expenses_ns[EXPENSE_CPU_ACCESS] - access_ns;
    return CLAMP(UNFELT_ACCESS_SHARE * gain_ns, 0, MAX(access_ns, 0));
}

/* Every mode gets the miss that no cost explains. But part of a CPU fault's time is in no record,
 * so in managed memory that miss may be faults too: a mode without them gets none to all of it. */
static struct correction correct_for_rest(const struct estimates *estimates, enum mode mode)
{
    double miss_ns = estimates->other_miss_ns;
    if (mode == MODE_AS_RECORDED || mode_has(mode, MIGRATES) ||
        !mode_has(estimates->pattern->recorded_mode, MIGRATES))
        return (struct correction){.ns = miss_ns};
    return (struct correction){miss_ns / 2, fabs(miss_ns) / 2, fabs(miss_ns) / 2};
}

/* A mode with a fifth of the cost gets a fifth of the miss, give or take that fifth. The share is
 * surest where the cost is gone or is the same. With more of the cost, the miss may grow too. */
static struct correction find_correction(const struct estimates *estimates,
                                         const struct estimate *estimate, enum mode mode)
{
    struct correction correction = correct_for_rest(estimates, mode);
    correction.ns += unfelt_gain_ns(estimates, estimate);
    for (enum expense expense = 0; expense < EXPENSE_COUNT; expense++) {
        double miss_ns = estimates->misses_ns[expense],
               own_ns = cost_ns(estimates, estimates->current, expense);
        double ratio = own_ns ? MAX(cost_ns(estimates, estimate, expense) / own_ns, 0) : 1;
        double alike = expense == EXPENSE_COPIES ? share_copied_alike(estimates->pattern, mode) : 1;
        double share = MIN(ratio, alike);
        double less_ns = -miss_ns * MIN(share, 1 - share);
        double more_ns = miss_ns * (MAX(MIN(2 * share, 1), MIN(ratio, 2)) - share);
        correction.ns += miss_ns * share;
        correction.below_ns -= MIN(less_ns, more_ns);
        correction.above_ns += MAX(less_ns, more_ns);
    }
    return correction;
}

/* No mode gains more from a correction than half of what scaling by the recorded mode's would
 * leave, so that every time stays above 0. */
static void correct(const struct estimates *estimates, struct estimate *estimate,
                    struct correction correction)
{
    double scale =
        MIN(estimates->pattern->recorded.run_ns / MAX(estimates->current->unanchored_ns, 1), 1);
    double predicted_ns =
        MAX(estimate->predicted_ns + correction.ns, estimate->predicted_ns * scale / 2);
    double moved_ns = predicted_ns - estimate->predicted_ns;
    /* A range that shrinks with its time keeps its proportions. */
    double shrink = MIN(predicted_ns / MAX(estimate->predicted_ns, 1), 1);
    double below_ns = (estimate->predicted_ns - estimate->low_ns) * shrink + correction.below_ns;
    double above_ns = (estimate->high_ns - estimate->predicted_ns) * shrink + correction.above_ns;
    double variation_ns = RECORDING_VARIATION * predicted_ns;
    below_ns =
        MIN(below_ns, MAX(predicted_ns / 2, (estimate->predicted_ns - estimate->low_ns) * shrink));
    estimate->scatter_ns *= shrink;
    estimate->shared_below_ns =
        CLAMP(moved_ns, 0, MIN(variation_ns, (predicted_ns - below_ns) / 2));
    estimate->shared_above_ns = CLAMP(-moved_ns, 0, variation_ns);
    estimate->predicted_ns = predicted_ns;
    estimate->low_ns = predicted_ns - below_ns - estimate->shared_below_ns;
    estimate->high_ns = predicted_ns + above_ns + estimate->shared_above_ns;
}

void estimates_anchor(struct estimates *estimates)
{
    struct assignment *mix = estimates->assignment;
    estimates->is_anchored = !estimates->current->unavailable &&
                             estimates_are_for_recorded_machine(estimates) &&
                             estimates->pattern->recorded.run_ns > 0;
    if (!estimates->is_anchored)
        return;
    find_misses(estimates);
    for (enum mode mode = 0; mode <= MODE_AS_RECORDED; mode++)
        if (!estimates->modes[mode].unavailable)
            correct(estimates, &estimates->modes[mode],
                    find_correction(estimates, &estimates->modes[mode], mode));
    if (!mix)
        return;
    /* The two were timed in turns, so that their difference holds. */
    struct correction correction = find_correction(estimates, &mix->single_estimate, mix->single);
    correct(estimates, &mix->estimate, correction);
    correct(estimates, &mix->single_estimate, correction);
}
