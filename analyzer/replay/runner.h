/* Runs a pattern once on the GPU, in one layout, and times it. */
#pragma once

#include "replay/guess.h"
#include "replay/layout.h"

struct runner;

struct runner *runner_new(const struct gpu *gpu, const struct pattern *pattern);
void runner_free(struct runner *runner);

/* Runs the layout of the recording, and writes the script for this guess. The script for the light
 * guess comes with the likely one's. */
CUresult runner_rehearse(struct runner *runner, const struct layout *recorded, enum guess guess);

/* The time is that of the whole program at the layout's scale, with folded segments counted. */
CUresult runner_run(struct runner *runner, const struct layout *layout, enum guess guess,
                    double *total_ns);
