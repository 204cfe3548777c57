/* A pattern's memory in one mode and at one scale: each buffer's mode, size and spans. */
#pragma once

#include "machine/modes/modes.h"
#include "predict/interpret/guess.h"

struct layout {
    const struct pattern *pattern;
    enum mode mode;
    double scale;           /* 1 is the recorded size and time, and 0 leaves only what calls cost */
    const enum mode *modes; /* for each group of buffers, in place of `mode`; or NULL */
};

/* Why the pattern has no such layout, or NULL if it has. */
const char *layout_why_inapplicable(const struct pattern *pattern, enum mode mode,
                                    bool has_concurrent_managed);

/* Whether the buffer exists: a shared one replaces its first partner on the host. */
bool layout_has(const struct layout *layout, uint32_t buffer);
enum mode layout_mode(const struct layout *layout, uint32_t buffer);
uint64_t layout_bytes(const struct layout *layout, uint32_t buffer);

/* The span scaled, and within its buffer. */
struct span layout_span(const struct layout *layout, struct span span);

/* The stream that the step's CPU writes must wait for in this mode, or NONE. */
uint32_t layout_hazard(const struct layout *layout, const struct step *step);

/* Whether the copy is made in a batch. Only flat copies of page-locked memory are. */
bool layout_batches(const struct layout *layout, const struct step *step);

/* Whether any of the step's accesses is to managed memory. */
bool layout_touches_managed(const struct layout *layout, const struct step *step);

/* A kernel's time without the memory traffic that a stand-in adds. For a measured kernel, this
 * includes the cost of mapped memory. */
double layout_kernel_ns(const struct layout *layout, const struct step *step, enum guess guess);

/* Whether the program has this buffer's pages from malloc before the run and after it. Only
 * page-locking them is timed then. */
bool layout_has_pages_already(const struct layout *layout, uint32_t buffer);

/* Whether the buffer comes from malloc in this mode, and gets huge pages as it did when recorded.
 */
bool layout_has_huge_pages(const struct layout *layout, uint32_t buffer);

/* Whether this allocation or free is left out of the time. */
bool layout_skips_timing(const struct layout *layout, const struct step *step, enum guess guess);

/* The most that is allocated at one time from each memory budget. */
void layout_peaks(const struct layout *layout, uint64_t peak_bytes[BUDGET_COUNT]);
