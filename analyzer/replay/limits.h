/* How much memory and time a replay may take, and the scale at which a pattern fits them. */
#pragma once

#include "replay/layout.h"

#define DEFAULT_MAX_MANAGED_BYTES (512 * MIB)

struct limits {
    uint64_t bytes[SUPPLY_COUNT];
};

struct limits limits_find(const struct gpu *gpu, uint64_t max_managed_bytes);

/* The largest scale up to the layout's own at which it fits, or a negative number if none does.
 * If that is not the layout's own, *reason says which limit is why; the caller frees it. */
double limits_fit(const struct limits *limits, struct layout layout, char **reason);

/* The scale at which one run of the pattern is quick enough to be repeated in every mode. */
double limits_fit_time(const struct pattern *pattern);
