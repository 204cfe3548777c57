#include "predict/replay/race.h"

#include <math.h>

#define CHEAP_NS 60000000         /* a mode that has taken less is worth its least rounds anyway */
#define CLOSE_CALLS_NS 2000000000 /* rounds beyond the least must end within this */
#define HURRY_NS 4000000000       /* from then on, two rounds must do */
/* A mode is out if it takes this many times as long as the best. One run can be a quarter off. */
#define EARLY_MARGIN 1.4
#define LATE_MARGIN 1.1

static double median_ns(const struct racer *racer)
{
    struct estimate estimate;
    if (!racer->rounds)
        return INFINITY;
    estimate_from_timings(&estimate, racer->timings, racer->rounds);
    return estimate.predicted_ns;
}

/* Marks the modes that may still be the fastest, of all or of those that copy, and counts them. */
static unsigned find_leaders(const struct racer *racers, bool must_copy, bool *leads)
{
    double best_ns = INFINITY;
    unsigned count = 0;
    for (enum mode mode = 0; mode < MODE_COUNT; mode++)
        if (!must_copy || mode_copies(mode))
            best_ns = MIN(best_ns, median_ns(&racers[mode]));
    for (enum mode mode = 0; mode < MODE_COUNT; mode++) {
        double margin = racers[mode].rounds < MIN_ROUNDS ? EARLY_MARGIN : LATE_MARGIN;
        leads[mode] = racers[mode].rounds && (!must_copy || mode_copies(mode)) &&
                      median_ns(&racers[mode]) <= best_ns * margin;
        count += leads[mode];
    }
    return count;
}

static uint64_t next_round_ns(const struct racer *racers)
{
    uint64_t ns = 0;
    for (enum mode mode = 0; mode <= MODE_AS_RECORDED; mode++)
        ns += racers[mode].is_in ? racers[mode].spent_ns / MAX(racers[mode].rounds, 1) : 0;
    return ns;
}

/* The best mode that copies matters too: it is the advice where sharing is not safe. */
bool race_go_on(struct racer *racers, enum mode recorded, uint64_t elapsed_ns)
{
    bool leads[MODE_COUNT + 1] = {false}, leads_copying[MODE_COUNT + 1] = {false};
    bool is_any_in = false;
    bool is_close = find_leaders(racers, false, leads) > 1;
    bool is_copying_close = find_leaders(racers, true, leads_copying) > 1;
    uint64_t round_ns = next_round_ns(racers);
    for (enum mode mode = 0; mode <= MODE_AS_RECORDED; mode++) {
        struct racer *racer = &racers[mode];
        if (racer->rounds < (elapsed_ns < HURRY_NS ? MIN_ROUNDS : MIN_ROUNDS - 1))
            racer->is_in &= mode == recorded || leads[mode] || leads_copying[mode] ||
                            racer->spent_ns < CHEAP_NS;
        else
            racer->is_in &=
                racer->rounds < MAX_ROUNDS && elapsed_ns + round_ns < CLOSE_CALLS_NS &&
                ((leads[mode] && is_close) || (leads_copying[mode] && is_copying_close));
        is_any_in |= racer->is_in;
    }
    return is_any_in && elapsed_ns + next_round_ns(racers) < REPLAY_LIMIT_NS;
}
