/* Ranges of addresses. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/auxv.h>

struct extent {
    uintptr_t start, end;
};

#define EVERYWHERE ((struct extent){0, UINTPTR_MAX})

static inline struct extent extent_at(uintptr_t start, uintptr_t size_bytes)
{
    return (struct extent){start,
                           size_bytes > UINTPTR_MAX - start ? UINTPTR_MAX : start + size_bytes};
}

static inline uintptr_t extent_bytes(struct extent extent)
{
    return extent.end - extent.start;
}

static inline bool extents_overlap(struct extent a, struct extent b)
{
    return a.start < b.end && b.start < a.end;
}

static inline bool extent_holds(struct extent outer, struct extent inner)
{
    return outer.start <= inner.start && inner.end <= outer.end;
}

static inline struct extent extents_hull(struct extent a, struct extent b)
{
    return (struct extent){a.start < b.start ? a.start : b.start, a.end > b.end ? a.end : b.end};
}

static inline struct extent extent_pages(struct extent extent)
{
    uintptr_t page_bytes = getauxval(AT_PAGESZ), last = (extent.end - 1) | (page_bytes - 1);
    return (struct extent){extent.start & ~(page_bytes - 1), last + (last < UINTPTR_MAX)};
}
