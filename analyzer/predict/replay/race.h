/* Decides which modes are worth another round, so that a replay spends its time on close calls. */
#pragma once

#include "predict/estimate/estimate.h"

#define MIN_ROUNDS 3 /* a mode with fewer has only a rough figure */
/* After the first round, no round may end later than this, and no search go on. */
#define REPLAY_LIMIT_NS 6000000000

struct racer {
    struct timing timings[MAX_ROUNDS];
    uint64_t spent_ns; /* on those rounds */
    uint32_t rounds;
    bool is_in; /* it runs in the next round */
};

/* Clears `is_in` for the modes that need no further round, and returns whether one follows. The
 * array has an entry for each mode, and for MODE_AS_RECORDED. */
bool race_go_on(struct racer *racers, enum mode recorded, uint64_t elapsed_ns);
