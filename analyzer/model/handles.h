/* Numbers streams and events, whose handles the driver reuses. */
#pragma once

#include "model/model.h"

/* Sets the operation's stream and event. `handles` is an index that is kept between calls. */
void handles_resolve(struct model *model, GHashTable *handles, struct op *op);
