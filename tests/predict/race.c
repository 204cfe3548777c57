/* How many rounds each mode of a replay gets, for given times. */
#include "predict/replay/race.h"
#include "unit.h"

#define MS 1000000

/* Runs the race for modes that always take these times, with 0 for one that is not available. The
 * recorded mode is pageable. Returns the time that all of it takes. */
static uint64_t race(struct racer *racers, const uint64_t *times_ms)
{
    uint64_t elapsed_ns = 0;
    for (enum mode mode = 0; mode <= MODE_AS_RECORDED; mode++)
        racers[mode] = (struct racer){.is_in = mode < MODE_COUNT && times_ms[mode]};
    do {
        for (enum mode mode = 0; mode < MODE_COUNT; mode++) {
            struct racer *racer = &racers[mode];
            if (!racer->is_in)
                continue;
            racer->timings[racer->rounds++].total_ns = (double)(times_ms[mode] * MS);
            racer->spent_ns += times_ms[mode] * MS;
            elapsed_ns += times_ms[mode] * MS;
        }
    } while (race_go_on(racers, MODE_PAGEABLE, elapsed_ns));
    return elapsed_ns;
}

static void a_mode_that_cannot_win_runs_once_and_close_ones_run_most(void **state)
{
    struct racer racers[MODE_COUNT + 1];
    race(racers, (uint64_t[MODE_COUNT]){[MODE_PAGEABLE] = 200,
                                        [MODE_PINNED] = 40,
                                        [MODE_REGISTERED] = 41,
                                        [MODE_MAPPED] = 50,
                                        [MODE_MANAGED] = 200});
    assert_int_equal(racers[MODE_MANAGED].rounds, 1);
    assert_int_equal(racers[MODE_PAGEABLE].rounds, MIN_ROUNDS);
    assert_int_equal(racers[MODE_MAPPED].rounds, MIN_ROUNDS);
    assert_int_equal(racers[MODE_PINNED].rounds, MAX_ROUNDS);
    assert_int_equal(racers[MODE_REGISTERED].rounds, MAX_ROUNDS);
    assert_int_equal(racers[MODE_SYSTEM].rounds, 0);
}

static void the_best_mode_that_copies_is_timed_well_even_if_it_cannot_win(void **state)
{
    struct racer racers[MODE_COUNT + 1];
    race(racers, (uint64_t[MODE_COUNT]){[MODE_PAGEABLE] = 400,
                                        [MODE_PINNED] = 100,
                                        [MODE_REGISTERED] = 200,
                                        [MODE_MAPPED] = 10});
    assert_int_equal(racers[MODE_PINNED].rounds, MIN_ROUNDS);
    assert_int_equal(racers[MODE_REGISTERED].rounds, 1);
    assert_int_equal(racers[MODE_MAPPED].rounds, MIN_ROUNDS); /* with no rival, it needs no more */
}

static void a_quick_mode_gets_its_least_rounds_anyway(void **state)
{
    struct racer racers[MODE_COUNT + 1];
    race(racers, (uint64_t[MODE_COUNT]){[MODE_PAGEABLE] = 1, [MODE_MANAGED] = 20});
    assert_int_equal(racers[MODE_MANAGED].rounds, MIN_ROUNDS);
}

static void slow_modes_that_all_tie_end_in_time(void **state)
{
    struct racer racers[MODE_COUNT + 1];
    uint64_t times_ms[MODE_COUNT] = {400, 400, 400, 400, 400, 400, 400};
    assert_in_range(race(racers, times_ms), 0, 6000ull * MS);
    assert_int_equal(racers[MODE_PINNED].rounds, 2);
}

static void modes_too_slow_for_a_second_round_get_one(void **state)
{
    struct racer racers[MODE_COUNT + 1];
    race(racers, (uint64_t[MODE_COUNT]){800, 800, 800, 800, 800});
    assert_int_equal(racers[MODE_PAGEABLE].rounds, 1);
    assert_int_equal(racers[MODE_PINNED].rounds, 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_mode_that_cannot_win_runs_once_and_close_ones_run_most),
        cmocka_unit_test(the_best_mode_that_copies_is_timed_well_even_if_it_cannot_win),
        cmocka_unit_test(a_quick_mode_gets_its_least_rounds_anyway),
        cmocka_unit_test(slow_modes_that_all_tie_end_in_time),
        cmocka_unit_test(modes_too_slow_for_a_second_round_get_one)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
