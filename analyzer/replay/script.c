#include "replay/script.h"

#include <math.h>

static uint64_t play(const struct gap_script *script, enum guess guess, const struct gap *gap)
{
    cpu_touch_certain(gap->ranges, gap->range_count, guess);
    cpu_touch_possible(gap->ranges, gap->range_count, guess,
                       (uint64_t)ceil((double)script->units[guess] * gap->scale), 0);
    return (uint64_t)((double)script->rest_ns[guess] * gap->scale);
}

uint64_t script_follow(struct gap_script *script, enum script_use use, enum guess guess,
                       const struct gap *gap)
{
    if (use == SCRIPT_PLAY)
        return play(script, guess, gap);
    uint64_t end_ns = cpu_now_ns() + gap->length_ns;
    cpu_touch_certain(gap->ranges, gap->range_count, guess);
    if (use == SCRIPT_WRITE) {
        script->rest_ns[GUESS_LIGHT] = excess(end_ns, cpu_now_ns());
        script->units[guess] =
            cpu_touch_possible(gap->ranges, gap->range_count, guess, UINT64_MAX, end_ns);
    } else {
        cpu_touch_possible(gap->ranges, gap->range_count, guess, script->units[guess], 0);
    }
    return script->rest_ns[guess] = excess(end_ns, cpu_now_ns());
}
