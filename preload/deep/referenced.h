/* How much of a range the CPU has touched, by the page tables' accessed bits. It takes no signal
 * handler, and changes no mapping's protection. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct zone {
    uint64_t start, end; /* multiples of the page size */
    uint64_t touched_bytes;
};

/* Both are false where the kernel does not tell. */
bool referenced_clear(void);
bool referenced_measure(struct zone *zones, size_t count);
