/* Sorts segments into clusters of equal signature, keeps a few of each cluster and weights them, so
 * that a replay's time does not grow with the program's. */
#include <math.h>

#include "predict/pattern/passes.h"

#define REPEATS_BUDGET_NS 80e6   /* for all repeats together, by step_rough_ns */
#define CLUSTERS_BUDGET_NS 150e6 /* for one segment a cluster, beyond the coarsest folding */
/* Or this many times the coarsest. Scaling large steps down errs less than mixing unlike ones. */
#define CLUSTERS_BUDGET_FACTOR 3
#define MAX_SAMPLES 800
#define MANY_SAMPLES 16
#define MAX_GAP_SCALE 2.0

struct totals {
    double size, gap_ns, kernel_ns, remote_ns;
};

struct cluster {
    double count; /* of the program's segments */
    uint32_t quota, kept, seen;
    struct totals all, warm_up, samples;
};

struct folding {
    GArray *clusters;
    uint32_t *cluster_of; /* for each segment */
    double once_ns, total_ns;
};

static struct cluster *cluster_at(const struct folding *folding, uint32_t segment)
{
    return AT(folding->clusters, struct cluster, folding->cluster_of[segment]);
}

/* The size omits measured times, so that a slow sample does not also get a low weight. */
static void add_to_totals(struct totals *totals, const struct pattern *pattern,
                          const struct segment *segment, double weight)
{
    totals->gap_ns += weight * steps_longest_gaps_ns(pattern_step(pattern, segment->first_step),
                                                     segment->step_count);
    for (uint32_t i = 0; i < segment->step_count; i++) {
        const struct step *step = pattern_step(pattern, segment->first_step + i);
        struct step untimed = *step;
        untimed.duration_ns = 0;
        untimed.remote_ns = 0;
        totals->size += weight * step_rough_ns(pattern, &untimed);
        totals->kernel_ns += weight * (double)step->duration_ns;
        totals->remote_ns += weight * step->remote_ns;
    }
}

static struct folding classify(const struct pattern *pattern, enum similarity similarity)
{
    struct folding folding = {ARRAY_OF(struct cluster), g_new0(uint32_t, pattern->segments->len), 0,
                              0};
    g_autoptr(GHashTable) index = index_new();
    for (uint32_t i = 0; i < pattern->segments->len; i++) {
        const struct segment *segment = AT(pattern->segments, struct segment, i);
        struct key key = {segment_signature(pattern, segment, similarity), 0, 0};
        folding.cluster_of[i] = index_position(index, key, folding.clusters, &(struct cluster){0});
        struct cluster *cluster = cluster_at(&folding, i);
        double rough_ns = segment_rough_ns(pattern, segment);
        folding.once_ns += cluster->count > 0 ? 0 : rough_ns;
        folding.total_ns += segment->weight * rough_ns;
        cluster->count += segment->weight;
        add_to_totals(&cluster->all, pattern, segment, segment->weight);
    }

    return folding;
}

static void folding_clear(struct folding *folding)
{
    g_array_unref(folding->clusters);
    g_free(folding->cluster_of);
}

static struct folding choose_folding(const struct pattern *pattern)
{
    struct folding coarsest = classify(pattern, SIMILARITY_COUNT - 1);
    for (enum similarity similarity = 0; similarity < SIMILARITY_COUNT - 1; similarity++) {
        struct folding finer = classify(pattern, similarity);
        if (finer.once_ns <=
            MAX(coarsest.once_ns + CLUSTERS_BUDGET_NS, CLUSTERS_BUDGET_FACTOR * coarsest.once_ns)) {
            folding_clear(&coarsest);
            return finer;
        }
        folding_clear(&finer);
    }
    return coarsest;
}

/* Keeps the first few segments of each cluster. Each must follow a segment like its recorded
 * predecessor, which decides where managed pages are and what is in the caches. */
static bool *choose_segments(const struct pattern *pattern, const struct folding *folding)
{
    bool *kept = g_new0(bool, pattern->segments->len);
    double share = REPEATS_BUDGET_NS / MAX(folding->total_ns - folding->once_ns, 1);
    FOR_EACH(struct cluster, cluster, folding->clusters)
        cluster->quota =
            1 + (uint32_t)MIN(whole_number((cluster->count - 1) * share), MAX_SAMPLES - 1);
    for (uint32_t i = 0, last = 0; i < pattern->segments->len; i++) {
        if (cluster_at(folding, i)->kept >= cluster_at(folding, i)->quota)
            continue;
        if (i && folding->cluster_of[last] != folding->cluster_of[i - 1]) {
            kept[i - 1] = true;
            cluster_at(folding, i - 1)->kept++;
        }
        kept[last = i] = true;
        cluster_at(folding, i)->kept++;
    }
    return kept;
}

/* A cluster's first segments execute cold, so they keep a weight of 1. The driver needs about a
 * hundred repeats to stop migrating a page that both the CPU and the GPU use. */
static bool is_warm_up(struct cluster *cluster)
{
    return cluster->seen++ <
           (cluster->kept >= MANY_SAMPLES ? cluster->kept / 2 : (cluster->kept + 2) / 4);
}

static double scale_factor(double all, double warm_up, double weighted_samples)
{
    return weighted_samples > 0 ? MAX(all - warm_up, 0) / weighted_samples : 1;
}

/* Returns a sample's weight. Scales its gaps and kernels so that samples add up to the cluster. */
static double weigh_sample(struct pattern *pattern, const struct cluster *cluster,
                           struct step *steps, uint32_t count)
{
    double weight = scale_factor(cluster->all.size, cluster->warm_up.size, cluster->samples.size);
    double gaps = scale_factor(cluster->all.gap_ns, cluster->warm_up.gap_ns,
                               weight * cluster->samples.gap_ns);
    double kernels = scale_factor(cluster->all.kernel_ns, cluster->warm_up.kernel_ns,
                                  weight * cluster->samples.kernel_ns);
    double remote = scale_factor(cluster->all.remote_ns, cluster->warm_up.remote_ns,
                                 weight * cluster->samples.remote_ns);
    /* A rare long pause is no reason to give every repeat time for more accesses. */
    pattern->idle_ns += weight * steps_longest_gaps_ns(steps, count) * MAX(gaps - MAX_GAP_SCALE, 0);
    for (struct step *step = steps; step < steps + count; step++) {
        step->remote_ns *= (float)remote;
        step->gap_ns = whole_number((double)step->gap_ns * MIN(gaps, MAX_GAP_SCALE) + 0.5);
        step->duration_ns = whole_number((double)step->duration_ns * kernels + 0.5);
    }
    return weight;
}

static void keep_segments(struct pattern *pattern, const struct folding *folding, const bool *kept)
{
    g_autoptr(GArray) all = g_steal_pointer(&pattern->segments);
    g_autoptr(GArray) steps = ARRAY_OF(struct step);
    g_autofree bool *warms_up = g_new0(bool, all->len);
    for (uint32_t i = 0; i < all->len; i++) {
        struct cluster *cluster = cluster_at(folding, i);
        warms_up[i] = kept[i] && is_warm_up(cluster);
        if (kept[i])
            add_to_totals(warms_up[i] ? &cluster->warm_up : &cluster->samples, pattern,
                          AT(all, struct segment, i), 1);
    }
    pattern->segments = ARRAY_OF(struct segment);
    for (uint32_t i = 0; i < all->len; i++) {
        struct segment *segment = AT(all, struct segment, i);
        struct step *first = pattern_step(pattern, segment->first_step);
        if (!kept[i])
            continue;
        segment->weight =
            warms_up[i] ? 1
                        : weigh_sample(pattern, cluster_at(folding, i), first, segment->step_count);
        g_array_append_vals(steps, first, segment->step_count);
        array_add(pattern->segments, segment);
    }
    pattern_set_steps(pattern, steps);
}

void pattern_fold(struct pattern *pattern)
{
    struct folding folding = choose_folding(pattern);
    g_autofree bool *kept = choose_segments(pattern, &folding);
    keep_segments(pattern, &folding, kept);
    folding_clear(&folding);
}
