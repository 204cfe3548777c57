/* What the files that replay a pattern on the GPU offer each other. */
#pragma once

#include "predict/estimate/estimate.h"
#include "predict/interpret/layout.h"
#include "predict/replay/cpu.h"

/* `gpus` has an open GPU at the recorded number of each one that the pattern uses. */
struct executor *executor_new(const struct gpu *const *gpus, const struct pattern *pattern);
void executor_free(struct executor *executor);

/* Times the whole program at the layout's scale. Page faults count as copies and CPU accesses. The
 * gaps must first be fitted in the recorded layout, for the likely and the heavy guess. */
CUresult executor_execute(struct executor *executor, const struct layout *layout, enum guess guess,
                          enum fit_action action, struct timing *timing);

CUresult stand_in_launch(const struct gpu *gpu, const struct layout *layout, enum guess guess,
                         const struct block *blocks, const struct step *step, CUstream stream);

/* Measures how fast a kernel reads a buffer of this shared mode again, in bytes per ns. */
CUresult stand_in_measure_rereads(const struct gpu *gpu, enum mode mode, uint64_t max_bytes,
                                  double *rate);

struct assignment_search {
    const struct estimates *estimates;
    /* Executes the layout once. The total time is negative on failure. */
    struct timing (*execute)(void *context, const struct layout *layout);
    void *context;
    uint64_t deadline_ns; /* after which no more modes are tried */
};

/* Returns NULL unless repeated executions confirm a gain. Release the result with g_free. */
struct assignment *assignment_search(const struct assignment_search *search);
