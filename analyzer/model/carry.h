/* What one part of a trace hands on to the next: the buffers and streams that are still there. */
#pragma once

#include "model/model.h"

/* Lists the calls that made them. Returns the buffers, for carry_restore_uses. */
GArray *carry_choose(const struct model *model, GArray *calls);

/* Gives each buffer its uses so far: none, unless it is among the earlier ones, which may be NULL.
 */
void carry_restore_uses(struct model *model, const GArray *earlier);
