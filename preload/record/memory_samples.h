/* Records what the driver says of a GPU's memory and of its stream-ordered pools. */
#pragma once

#include "preload/record/call.h"

/* Call it after an allocation or a free has returned, or any call has run out of memory. */
void memory_samples_take(struct call *call);
