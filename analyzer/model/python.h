/* Finds the user's own lines in a call's Python stack. */
#pragma once

#include "model/model.h"

/* Puts them in place of the site's native frames, if the call has any. */
void python_place_site(const struct trace *trace, const struct trace_shape *shape,
                       struct site *site, uint64_t *hash);
