/* Works out how long each call waited for GPU work that was issued before it. */
#pragma once

#include "model/model.h"

/* GPU times are converted to the CPU's clock, and may be off by about this much. */
#define CLOCK_TOLERANCE_NS 20000

void waits_measure(struct model *model);
