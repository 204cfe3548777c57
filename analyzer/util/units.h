/* Times, sizes and counts as people write them. */
#pragma once

#include "util/common.h"

/* Returned by value, so that `units_time(ns).text` can be an argument with nothing to free. */
struct figure {
    char text[48];
};

struct figure units_time(double ns);
struct figure units_bytes(uint64_t bytes);
struct figure units_rate(double bytes_per_ns);
struct figure units_count(uint64_t count);

/* "1 call", "2,000 calls". */
struct figure units_counted(uint64_t count, const char *noun);

/* Reads "512M", "1.5 GiB" or "4096". Suffixes are powers of 1024. */
bool units_parse_bytes(const char *text, uint64_t *bytes);

/* Reads "200ms" or "1.5 s"; the unit is required. */
bool units_parse_time(const char *text, double *ns);

/* Reads "0.8" or "80%". A plain number must not exceed 1. */
bool units_parse_share(const char *text, double *share);
