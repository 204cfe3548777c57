/* Says in plain sentences what a recording lacks, and how to get it. */
#pragma once

#include "model/model.h"

void caveats_describe(struct model *model);
