/* What the files that turn calls into steps share: steps.c makes the gaps and segments, and calls.c
 * the steps of each call. */
#pragma once

#include "predict/pattern/passes.h"
#include "summary/remote_launches.h"

/* One thread of the pattern. */
struct builder_thread {
    uint64_t reached_ns; /* the recorded time up to which it has steps and gaps */
    uint64_t gap_ns;     /* CPU time not yet given to a step */
    uint64_t faults_ns;  /* the same, for its waits for managed pages */
    uint32_t window;     /* the window that this time is in */
    bool was_polling;    /* the previous call was part of a polling loop */
};

struct builder {
    struct pattern *pattern;
    const struct model *model;
    const struct graphs *graphs;
    const uint32_t *buffer_of;
    const uint64_t *work_ns, *gpu_faults_ns;
    const struct cpu_faults *cpu_faults;
    const struct remote_launch *remote_launches; /* may be NULL */
    struct span_finder spans;
    GHashTable *streams; /* GPU, recorded stream and whether in a graph -> the pattern's stream */
    struct builder_event {
        uint32_t number, gpu; /* the number plus 1, and the GPU that last recorded it */
    } * events;
    GHashTable *launched;

    struct builder_thread threads[PATTERN_MAX_THREADS];
    uint32_t call;  /* the call at hand */
    uint8_t thread; /* of that call */
    bool has_threads;
    uint64_t gpu_done_ns;
    bool has_untimed_work; /* since the last wait for a whole GPU */
    uint32_t segment_steps;

    GArray *busy_gpus; /* those that were given work in this segment */
};

/* steps.c */

/* Gives the step its thread's gap. A segment that is full is ended first. */
void builder_add_step(struct builder *builder, struct step step);

static inline struct step *builder_last_step(const struct builder *builder)
{
    return pattern_step(builder->pattern, builder->pattern->steps->len - 1);
}

static inline void builder_add_gap(struct builder *builder, uint64_t ns)
{
    builder->threads[builder->thread].gap_ns += ns;
}

/* calls.c */

uint32_t builder_legacy_stream(struct builder *builder, uint32_t gpu);

/* Returns whether steps now stand for the call's time. */
bool builder_add_call(struct builder *builder, uint32_t call);
