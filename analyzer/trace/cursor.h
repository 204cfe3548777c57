/* Takes the fields of a record apart, and never reads past its end. */
#pragma once

#include "util/common.h"

/* Far beyond anything real, and small enough that sums of a few cannot overflow. */
#define TIME_LIMIT_NS (1ull << 60)
#define SIZE_LIMIT_BYTES (1ull << 50)
#define LIMIT_32 (1ull << 32)

/* After any fault `broken` stays set and fields read as 0, so one check at the end is enough. */
struct cursor {
    const uint8_t *at, *end;
    bool broken;
};

static inline bool cursor_has_more(const struct cursor *in)
{
    return !in->broken && in->at < in->end;
}

static inline uint64_t cursor_long_number(struct cursor *in)
{
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 64 && cursor_has_more(in); shift += 7) {
        uint8_t byte = *in->at++;
        value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return value;
    }
    in->broken = true;
    return 0;
}

/* Most numbers take a byte or two. */
static inline uint64_t cursor_number(struct cursor *in)
{
    const uint8_t *at = in->at;
    if (cursor_has_more(in) && at[0] < 0x80) {
        in->at++;
        return at[0];
    }
    if (!in->broken && in->end - at >= 2 && at[1] < 0x80) {
        in->at += 2;
        return at[0] - 0x80u + ((uint64_t)at[1] << 7);
    }
    return cursor_long_number(in);
}

static inline uint64_t cursor_check(struct cursor *in, uint64_t value, uint64_t limit)
{
    in->broken |= value >= limit;
    return in->broken ? 0 : value;
}

static inline uint64_t cursor_below(struct cursor *in, uint64_t limit)
{
    return cursor_check(in, cursor_number(in), limit);
}

static inline struct cursor cursor_take(struct cursor *in, uint64_t size)
{
    size = cursor_check(in, size, (uint64_t)(in->end - in->at) + 1);
    in->at += size;
    return (struct cursor){in->at - size, in->at, in->broken};
}

static inline struct cursor cursor_bytes(struct cursor *in)
{
    return cursor_take(in, cursor_number(in));
}
