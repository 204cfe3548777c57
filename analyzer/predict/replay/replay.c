#include "predict/replay/replay.h"

#include "predict/replay/internal.h"
#include "predict/replay/race.h"
#include "predict/replay/scale.h"
#include "util/units.h"

#define ROUGH_MARGIN 0.1 /* of a time that has too few runs to show its scatter */

struct mode_replay {
    struct layout layout;
    struct estimate *estimate;
    struct timing calls;       /* the time at scale 0, if the layout is scaled down */
    double light_ns, heavy_ns; /* 0 if the guess was not tried */
};

struct replay {
    const struct gpu *gpu; /* the main one */
    struct gpu *gpus[TRACE_MAX_DEVICES];
    const struct replay_options *options;
    struct estimates *estimates;
    struct memory_budgets budgets;
    struct executor *executor;
    struct mode_replay modes[MODE_COUNT + 1];
    struct racer racers[MODE_COUNT + 1];
    struct mode_replay *current;
    unsigned round;
};

static bool is_available(const struct mode_replay *entry)
{
    return !entry->estimate->unavailable;
}

static void show_progress(const struct replay *replay, enum mode mode)
{
    if (replay->options->progress)
        replay->options->progress(replay->round,
                                  mode == MODE_AS_RECORDED ? "as recorded" : mode_name(mode));
}

static void prepare(struct replay *replay, enum mode mode, double time_scale)
{
    struct mode_replay *entry = &replay->modes[mode];
    struct estimate *estimate = entry->estimate = &replay->estimates->modes[mode];
    entry->layout = (struct layout){replay->estimates->pattern, mode, time_scale, NULL};
    const char *why =
        layout_why_inapplicable(entry->layout.pattern, mode, replay->gpu->has_concurrent_managed);
    estimate->unavailable = g_strdup(why ? why : mode_why_unavailable(replay->gpu, mode));
    if (estimate->unavailable)
        return;
    estimate->scale = scale_to_fit_memory(&replay->budgets, entry->layout, &estimate->scaled_why);
    entry->layout.scale = estimate->scale;
    if (estimate->scale < 0)
        estimate->unavailable = g_strdup_printf("even scaled down, %s", estimate->scaled_why);
    else if (estimate->scale < 1 && !estimate->scaled_why)
        estimate->scaled_why = g_strdup("at full size it would take too long");
}

static bool succeeded(const struct replay *replay, struct mode_replay *entry, CUresult result)
{
    if (result != CUDA_SUCCESS && is_available(entry))
        entry->estimate->unavailable =
            g_strdup_printf("its replay failed with %s", gpu_error_name(replay->gpu, result));
    return is_available(entry);
}

/* What calls cost does not shrink with the pattern, so only the rest is scaled back up. */
static void scale_up(double *ns, double calls_ns, double scale)
{
    calls_ns = CLAMP(calls_ns, 0, MAX(*ns, 0));
    *ns = calls_ns + (*ns - calls_ns) / scale;
}

static struct timing execute(const struct replay *replay, struct mode_replay *entry,
                             enum guess guess)
{
    struct timing timing = {0};
    if (!is_available(entry))
        return timing;
    show_progress(replay, entry->layout.mode);
    /* The machine's speed drifts, so the recorded mode times the gaps again in each round. */
    enum fit_action action =
        entry == replay->current && guess == GUESS_LIKELY ? FIT_RETIME : FIT_REUSE;
    succeeded(replay, entry,
              executor_execute(replay->executor, &entry->layout, guess, action, &timing));
    const struct timing *calls = &entry->calls;
    double scale = entry->layout.scale;
    for (enum expense expense = 0; expense < EXPENSE_COUNT; expense++)
        scale_up(&timing.expenses_ns[expense], calls->expenses_ns[expense], scale);
    scale_up(&timing.total_ns, calls->total_ns, scale);
    scale_up(&timing.threads.gaps_ns, calls->threads.gaps_ns, scale);
    scale_up(&timing.threads.lifetimes_ns, calls->threads.lifetimes_ns, scale);
    scale_up(&timing.threads.calls_ns, calls->threads.calls_ns, scale);
    return timing;
}

/* Runs the pattern with its sizes reduced to nothing. That makes the driver set the mode up, and
 * shows what the calls cost where the pattern is scaled down. */
static void measure_calls(const struct replay *replay, struct mode_replay *entry)
{
    struct layout smallest = {entry->layout.pattern, entry->layout.mode, 0, entry->layout.modes};
    struct timing timings[MIN_ROUNDS];
    uint32_t count = entry->layout.scale < 1 ? MIN_ROUNDS : 1;
    show_progress(replay, entry->layout.mode);
    for (uint32_t i = 0; i < count; i++)
        if (!succeeded(replay, entry,
                       executor_execute(replay->executor, &smallest, GUESS_LIKELY, FIT_REUSE,
                                        &timings[i])))
            return;
    struct estimate calls;
    estimate_from_timings(&calls, timings, count);
    entry->calls = (struct timing){.total_ns = calls.predicted_ns, .threads = calls.threads};
    memcpy(entry->calls.expenses_ns, calls.expenses_ns, sizeof(calls.expenses_ns));
}

/* Where host memory is cached, allocations are known and kernels use device memory, the guesses
 * change nothing. */
static bool depends_on_guess(const struct replay *replay, enum mode mode)
{
    const struct pattern *pattern = replay->estimates->pattern;
    if (mode_has(mode, CPU_UNCACHED) ||
        (!pattern->is_measured &&
         (mode_has(mode, SHARED) || mode_has(pattern->recorded_mode, SHARED))))
        return true;
    if (mode != MODE_AS_RECORDED && mode != MODE_PAGEABLE && pattern->has_inferred_reallocs)
        return true;
    return mode != MODE_PAGEABLE && gpu_attribute(replay->gpu, CU_DEVICE_ATTRIBUTE_INTEGRATED);
}

static void try_other_guesses(const struct replay *replay, struct mode_replay *entry)
{
    enum mode mode = entry->layout.mode;
    if (!depends_on_guess(replay, mode))
        return;
    entry->light_ns = execute(replay, entry, GUESS_LIGHT).total_ns;
    entry->heavy_ns = execute(replay, entry, GUESS_HEAVY).total_ns;
    double rate = 0;
    /* Managed pages move to a discrete GPU, and are then reread as device memory is. */
    if (is_available(entry) && mode_has(mode, GPU_UNCACHED) &&
        succeeded(replay, entry,
                  stand_in_measure_rereads(replay->gpu, mode,
                                           replay->budgets.bytes[mode_budget(mode)], &rate)))
        entry->heavy_ns += guess_reread_bound_ns(entry->layout.pattern, rate);
}

static bool warm_up(struct replay *replay, GError **error)
{
    struct mode_replay *current = replay->current;
    struct timing unused;
    show_progress(replay, current->layout.mode);
    const enum guess guesses[] = {GUESS_HEAVY, GUESS_LIKELY};
    for (size_t i = 0; i < G_N_ELEMENTS(guesses) && is_available(current); i++)
        succeeded(
            replay, current,
            executor_execute(replay->executor, &current->layout, guesses[i], FIT_MEASURE, &unused));
    if (!is_available(current))
        return FAIL(error,
                    "cannot replay the program as it was recorded: %s. Try an idle GPU like the "
                    "recorded one.",
                    current->estimate->unavailable);
    for (enum mode mode = 0; mode <= MODE_AS_RECORDED; mode++) {
        struct mode_replay *entry = &replay->modes[mode];
        if (is_available(entry))
            measure_calls(replay, entry);
        try_other_guesses(replay, entry);
    }
    return true;
}

static void execute_round(struct replay *replay, struct mode_replay *entry)
{
    struct racer *racer = &replay->racers[entry - replay->modes];
    uint64_t start_ns = clock_now_ns();
    if (!racer->is_in)
        return;
    racer->timings[racer->rounds++] = execute(replay, entry, GUESS_LIKELY);
    racer->spent_ns += clock_now_ns() - start_ns;
    if (!is_available(entry))
        *racer = (struct racer){0};
}

static void execute_rounds(struct replay *replay, uint64_t start_ns)
{
    for (enum mode mode = 0; mode <= MODE_AS_RECORDED; mode++)
        replay->racers[mode].is_in = is_available(&replay->modes[mode]);
    do {
        replay->round++;
        execute_round(replay, replay->current);
        for (unsigned i = 0; i <= MODE_COUNT; i++) { /* no mode always follows the same one */
            struct mode_replay *entry = &replay->modes[replay->round % 2 ? i : MODE_COUNT - i];
            if (entry != replay->current)
                execute_round(replay, entry);
        }
    } while (race_go_on(replay->racers, replay->current->layout.mode, clock_now_ns() - start_ns));
}

static void finish_estimate(struct mode_replay *entry, const struct racer *racer)
{
    struct estimate *estimate = entry->estimate;
    estimate_from_timings(estimate, racer->timings, racer->rounds);
    estimate->is_rough = racer->rounds < MIN_ROUNDS;
    if (estimate->is_rough) {
        estimate->scatter_ns = MAX(estimate->scatter_ns, ROUGH_MARGIN * estimate->predicted_ns);
        estimate->low_ns = MIN(estimate->low_ns, (1 - ROUGH_MARGIN) * estimate->predicted_ns);
        estimate->high_ns = estimate->predicted_ns + estimate->scatter_ns;
    }
    if (entry->heavy_ns > 0) {
        estimate->low_ns = MIN(estimate->low_ns, MIN(entry->light_ns, entry->heavy_ns));
        estimate->high_ns = MAX(estimate->high_ns, MAX(entry->light_ns, entry->heavy_ns));
    }
    if (mode_has(entry->layout.mode, MIGRATES))
        estimate->high_ns *=
            entry->layout.pattern->is_measured ? MEASURED_MIGRATION_MARGIN : MIGRATION_MARGIN;
}

/* In modes that migrate pages, moves all transfer time to the expense for faults, along with the
 * time that CPU accesses take beyond what they take in pageable memory. */
static void separate_faults(struct estimates *estimates)
{
    const struct estimate *usual = &estimates->modes[MODE_PAGEABLE];
    for (enum mode mode = 0; mode < MODE_COUNT; mode++) {
        if (!mode_has(mode, MIGRATES))
            continue;
        double *ns = estimates->modes[mode].expenses_ns;
        double extra_ns =
            usual->unavailable
                ? 0
                : MAX(ns[EXPENSE_CPU_ACCESS] - usual->expenses_ns[EXPENSE_CPU_ACCESS], 0);
        ns[EXPENSE_FAULTS] = ns[EXPENSE_COPIES] + extra_ns;
        ns[EXPENSE_CPU_ACCESS] -= extra_ns;
        ns[EXPENSE_COPIES] = 0;
    }
}

/* One note for each reason, naming the modes that it holds for. */
static void describe_scaling(const struct estimates *estimates)
{
    bool described[MODE_COUNT] = {false};
    for (enum mode first = 0; first < MODE_COUNT; first++) {
        const struct estimate *estimate = &estimates->modes[first];
        if (described[first] || estimate->unavailable || !estimate->scaled_why)
            continue;
        g_autoptr(GString) names = g_string_new("");
        for (enum mode mode = first; mode < MODE_COUNT; mode++) {
            const struct estimate *other = &estimates->modes[mode];
            if (other->unavailable || other->scale != estimate->scale)
                continue;
            described[mode] = true;
            g_string_append_printf(names, "%s%s", names->len ? ", " : "", mode_name(mode));
        }
        ADD_NOTE(estimates->notes,
                 "For %s the pattern was scaled down to %.3g%% and its time extrapolated: %s.",
                 names->str, 100 * estimate->scale, estimate->scaled_why);
    }
}

static struct timing execute_layout(void *context, const struct layout *layout)
{
    const struct replay *replay = context;
    const struct mode_replay *single = &replay->modes[layout->mode];
    struct estimate estimate = {0};
    struct mode_replay entry = {.layout = *layout, .estimate = &estimate, .calls = single->calls};
    g_autofree char *why = NULL;
    entry.layout.scale = single->layout.scale;
    if (scale_to_fit_memory(&replay->budgets, entry.layout, &why) != single->layout.scale)
        return (struct timing){.total_ns = -1};
    struct timing timing = execute(replay, &entry, GUESS_LIKELY);
    timing.total_ns = estimate.unavailable ? -1 : timing.total_ns;
    g_free(estimate.unavailable);
    return timing;
}

static bool replay_on(struct replay *replay, GError **error)
{
    uint64_t start_ns = clock_now_ns();
    double time_scale = scale_to_fit_time(replay->estimates->pattern);

    for (enum mode mode = 0; mode <= MODE_AS_RECORDED; mode++)
        prepare(replay, mode, time_scale);
    replay->current = &replay->modes[replay->estimates->current - replay->estimates->modes];
    if (!warm_up(replay, error))
        return false;
    execute_rounds(replay, start_ns);
    for (enum mode mode = 0; mode <= MODE_AS_RECORDED; mode++)
        if (is_available(&replay->modes[mode]))
            finish_estimate(&replay->modes[mode], &replay->racers[mode]);
    if (replay->estimates->pattern->is_measured)
        replay->estimates->assignment = assignment_search(&(struct assignment_search){
            replay->estimates, execute_layout, replay, start_ns + REPLAY_LIMIT_NS});

    separate_faults(replay->estimates);
    describe_scaling(replay->estimates);
    estimates_finish(replay->estimates);
    return true;
}

/* Each budget is the least that any of the GPUs allows. */
static bool open_gpu(struct replay *replay, uint32_t number, GError **error)
{
    const struct pattern *pattern = replay->estimates->pattern;
    bool is_chosen = replay->options->device != NONE;
    struct gpu *gpu = replay->gpus[number] = gpu_open(is_chosen ? replay->options->device : number,
                                                      is_chosen || pattern->gpus->len > 1, error);
    if (!gpu)
        return false;
    struct memory_budgets own = memory_budgets_find(gpu, replay->options->max_managed_bytes);
    for (enum memory_budget budget = 0; budget < BUDGET_COUNT; budget++)
        replay->budgets.bytes[budget] =
            replay->gpu ? MIN(replay->budgets.bytes[budget], own.bytes[budget]) : own.bytes[budget];
    replay->gpu = replay->gpus[pattern->device];
    return true;
}

struct estimates *replay_pattern(const struct pattern *pattern,
                                 const struct replay_options *options, GError **error)
{
    struct estimates *estimates = estimates_new(pattern);
    if (!estimates_check_comparable(estimates))
        return estimates;
    struct replay replay = {.options = options, .estimates = estimates};
    bool is_ok = true;
    FOR_EACH(uint32_t, number, pattern->gpus)
        is_ok = is_ok && open_gpu(&replay, *number, error);
    if (is_ok) {
        estimates->gpu_name = g_strdup(replay.gpu->name);
        replay.executor = executor_new((const struct gpu *const *)replay.gpus, pattern);
        is_ok = replay_on(&replay, error);
        executor_free(replay.executor);
    }
    FOR_EACH(uint32_t, number, pattern->gpus)
        gpu_close(replay.gpus[*number]);
    if (is_ok)
        return estimates;
    estimates_free(estimates);
    return NULL;
}
