/* Estimates how far each of a kernel's pointers reaches, which the trace does not say. */
#pragma once

#include "model/model.h"

/* Sets the span of each launch's parts: up to the next pointer that any kernel gets into the same
 * buffer, or else to the buffer's end. */
void reach_estimate(struct model *model);
