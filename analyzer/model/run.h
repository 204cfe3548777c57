/* Finds where the run begins and ends, how long it is, and whether its GPU work is timed. */
#pragma once

#include "model/model.h"

void run_measure(struct model *model);
