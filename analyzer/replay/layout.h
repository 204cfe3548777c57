/* A pattern's memory in one mode and at one scale: each buffer's mode, size and ranges. */
#pragma once

#include "pattern/pattern.h"
#include "replay/modes.h"

#define AS_RECORDED MODE_NONE /* in place of a mode: each buffer keeps its own */

struct layout {
    const struct pattern *pattern;
    enum mode mode;
    double scale; /* 1 is the recorded size and time, and 0 leaves only what calls cost */
};

/* Whether the buffer exists: a shared one replaces its partner on the host. */
bool layout_has(const struct layout *layout, uint32_t buffer);
enum mode layout_mode(const struct layout *layout, uint32_t buffer);
uint64_t layout_bytes(const struct layout *layout, uint32_t buffer);

/* The span scaled, and within its buffer. */
struct span layout_span(const struct layout *layout, struct span span);

/* The most that is allocated at one time from each supply. */
void layout_peaks(const struct layout *layout, uint64_t peak_bytes[SUPPLY_COUNT]);
