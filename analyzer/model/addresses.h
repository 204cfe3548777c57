/* Follows allocations and frees, to tell which buffer an address means at each call. */
#pragma once

#include "model/model.h"

struct addresses;

struct addresses *addresses_new(struct model *model);

/* Gives the operation its parts, and makes or ends buffers if that is what it does. */
void addresses_resolve(struct addresses *addresses, struct op *op, uint32_t call);

/* Makes buffers of the ranges that no allocation covers, pageable ones above all, then frees. */
void addresses_finish(struct addresses *addresses);
