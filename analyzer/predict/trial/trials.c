#include "predict/trial/trials.h"

#include "predict/trial/internal.h"
#include "util/stats.h"
#include "util/units.h"

#define MATCH_NS 4000         /* extra tolerance, as a short kernel's time is mostly start-up */
#define COUNTING_SLOWDOWN 2.5 /* how much recording slows managed memory's faults */
#define MAX_REASONS 3

static const char *const refusals[TRACE_REFUSAL_COUNT] = {
    [TRACE_REFUSAL_TIME] = "the recording had no time to capture it",
    [TRACE_REFUSAL_SIZE] = "its snapshot was over the budget (--max-capture)",
    [TRACE_REFUSAL_NO_IMAGE] = "its code was not found, or is too large",
    [TRACE_REFUSAL_ATTRIBUTES] = "it has launch attributes",
    [TRACE_REFUSAL_ARGUMENTS] = "its arguments are unknown",
    [TRACE_REFUSAL_UNREADABLE] = "its memory could not be read",
    [TRACE_REFUSAL_BUSY] = "its stream was too busy for a snapshot",
    [TRACE_REFUSAL_WAITS] = "it did not end while its thread was held, and may wait for the host"};

static double duration_ns(const struct model *model, uint32_t call)
{
    struct interval time = trace_call_gpu_time(model->trace, model_call(model, call));
    return (double)(time.end_ns - time.start_ns);
}

/* The name tells, even where the library is linked into another, as NCCL is into PyTorch. */
static bool waits_for_peers(const char *kernel)
{
    return strstr(kernel, "nccl") || strstr(kernel, "nvshmem");
}

static const char *find_reject_reason(const struct model *model,
                                      const struct trace_capture *capture, uint32_t call)
{
    const struct op *op = model_op(model, call);
    if (capture->refusal)
        return refusals[capture->refusal];
    if (waits_for_peers(op->shape->kernel))
        return "it is NCCL's or NVSHMEM's, and would wait for other GPUs";
    if (op->operand_count > MEASURED_MAX_POINTERS || op->shape->flags & TRACE_CALL_PARTIAL ||
        !duration_ns(model, call))
        return "its arguments or its time are unknown";
    for (uint32_t i = 0; i < op->operand_count; i++) {
        const struct buffer *buffer = model_buffer(model, model_operand(model, op, i)->buffer);
        if (buffer->memory == TRACE_MEMORY_IMPORTED ||
            (buffer->mode == MODE_DEVICE && buffer->device != op->shape->device))
            return "it uses another GPU's or process's memory, and may wait for that";
    }
    return snapshot_find_reject_reason(model, capture, call);
}

/* Launches are alike if they have the same kernel and number of buffers, and, if `by_size`, a
 * thread count within the same power of two. */
static struct key launch_key(const struct model *model, uint32_t call, bool by_size)
{
    uint64_t threads = trace_call_threads(model->trace, model_call(model, call));
    return (struct key){(uintptr_t)model_op(model, call)->shape->kernel,
                        model_op(model, call)->operand_count,
                        by_size ? g_bit_storage(threads) : NONE};
}

static void match_calls(const struct model *model, struct measured_kernels *known, GArray *trials)
{
    g_autoptr(GHashTable) captures = index_new();
    g_autoptr(GHashTable) last = index_new();
    const struct trace_capture *all = AT(model->trace->deep->captures, struct trace_capture, 0);
    for (guint i = 0; i < model->trace->deep->captures->len; i++)
        index_set(captures, (struct key){all[i].call_start_ns, 0, 0}, i);
    for (uint32_t call = 0; call < model->trace->calls->len; call++) {
        const struct op *op = model_op(model, call);
        if (op->shape->op != TRACE_OP_LAUNCH || !op->ran)
            continue;
        uint32_t found = index_get(captures, (struct key){model_call(model, call)->start_ns, 0, 0});
        uint32_t like = index_get(last, launch_key(model, call, true));
        const struct trace_capture *capture = found == NONE ? NULL : &all[found];
        if (capture && (!capture->refusal || like == NONE)) {
            like = array_add(
                known->kernels,
                &(struct measured_kernel){.call = call, .recorded_ns = duration_ns(model, call)});
            array_add(trials, &(struct trial){.capture = capture, .kernel = like});
            index_set(last, launch_key(model, call, true), like);
            index_set(last, launch_key(model, call, false), like);
        }
        known->kernel_of[call] =
            like == NONE ? index_get(last, launch_key(model, call, false)) : like;
    }
}

/* A captured launch is often a first one, and slow. So a trial may match the median instead. */
static void sum_recorded_times(const struct model *model, const struct measured_kernels *known,
                               GArray *trials)
{
    g_autoptr(GPtrArray) times = g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref);
    for (guint i = 0; i < trials->len; i++)
        g_ptr_array_add(times, ARRAY_OF(double));
    for (uint32_t call = 0; call < model->trace->calls->len; call++) {
        if (known->kernel_of[call] == NONE)
            continue;
        array_add(times->pdata[known->kernel_of[call]], &(double){duration_ns(model, call)});
        AT(trials, struct trial, known->kernel_of[call])->total_ns += duration_ns(model, call);
    }
    FOR_EACH(struct trial, trial, trials) {
        GArray *own = times->pdata[trial->kernel];
        trial->usual_ns = stats_quantile(AT(own, double, 0), own->len, 0.5);
    }
}

static bool lies_within(double recorded_ns, double least_ns, double most_ns)
{
    return recorded_ns >= least_ns * (1 - TRIAL_MATCH_SHARE) - MATCH_NS &&
           recorded_ns <= most_ns * (1 + TRIAL_MATCH_SHARE) + MATCH_NS;
}

/* On managed memory any time between none and all of its pages faulting is a match. */
static void check_against_recording(const struct trial *trial, struct measured_kernel *kernel)
{
    double most_ns =
        trial->faulting_ns > 0 ? COUNTING_SLOWDOWN * trial->faulting_ns : kernel->matching_ns;
    if (kernel->reject_reason || lies_within(kernel->recorded_ns, kernel->matching_ns, most_ns))
        return;
    if (lies_within(trial->usual_ns, kernel->matching_ns, most_ns))
        kernel->recorded_ns = trial->usual_ns;
    else
        kernel->reject_reason = "its time in a trial differed from the recording's";
}

static int by_total(gconstpointer a, gconstpointer b)
{
    const struct trial *x = a, *y = b;
    return COMPARE(y->total_ns, x->total_ns);
}

static struct measured_kernel *kernel_of(const struct measured_kernels *known,
                                         const struct trial *trial)
{
    return AT(known->kernels, struct measured_kernel, trial->kernel);
}

static void load_from_cache(const struct model *model, const struct cache_key *key,
                            struct measured_kernels *known, GArray *trials)
{
    const char *problem = cache_load(model, key, trials, known->kernels);
    g_autofree char *raw_path = cache_path(key);
    g_autofree char *path = g_filename_display_name(raw_path);
    guint count = 0;
    FOR_EACH(struct trial, trial, trials)
        count += trial->is_cached;
    if (problem)
        known->cache_note = g_strdup_printf(
            "The trials of an earlier replay in %s were ignored: %s.", path, problem);
    else if (count)
        known->cache_note = g_strdup_printf("An earlier replay on this kind of GPU (%s) measured "
                                            "%s. Its results are used, from %s.",
                                            key->gpu, units_counted(count, "kernel").text, path);
}

/* Only the trials that the cache lacks are run. Asking the GPU for its name takes a process and a
 * context, so that is done only if the cache may have something. */
static void measure_on_gpu(const struct model *model, const struct trial_options *options,
                           struct cache_key key, struct measured_kernels *known, GArray *trials)
{
    g_autofree char *expected_gpu = cache_knows_trace(key.trace_id)
                                        ? child_find_gpu(model, options, trials, known->kernels)
                                        : NULL;
    bool has_news = false;
    if ((key.gpu = expected_gpu))
        load_from_cache(model, &key, known, trials);
    g_autofree char *gpu = child_run_trials(model, options, trials, known->kernels);
    FOR_EACH(struct trial, trial, trials) {
        check_against_recording(trial, kernel_of(known, trial));
        has_news |= !trial->is_cached && !kernel_of(known, trial)->reject_reason;
    }
    key.gpu = expected_gpu ? expected_gpu : gpu;
    if (has_news && g_strcmp0(gpu, key.gpu) == 0)
        cache_save(model, &key, trials, known->kernels);
}

static void take_from_cache(const struct model *model, struct cache_key key,
                            struct measured_kernels *known, GArray *trials)
{
    load_from_cache(model, &key, known, trials);
    FOR_EACH(struct trial, trial, trials) {
        struct measured_kernel *kernel = kernel_of(known, trial);
        if (!trial->is_cached && !kernel->reject_reason)
            kernel->reject_reason = "no earlier replay has a trusted trial of it";
        check_against_recording(trial, kernel);
    }
}

/* A simulation scales kernels' times from the recorded GPU to its own, so times from any other GPU
 * would be scaled wrongly. */
static bool may_have_trials(const struct model *model, const struct trial_options *options,
                            const char *gpu)
{
    return model->trace->deep->captures->len &&
           (!options->simulated || profile_is_for_gpu(options->simulated, gpu));
}

struct measured_kernels *trials_run(const struct model *model, const struct trial_options *options)
{
    const char *gpu = trace_gpu_fact(model->trace, model_main_device(model), "name");
    if (!may_have_trials(model, options, gpu))
        return NULL;
    struct measured_kernels *known = g_new(struct measured_kernels, 1);
    g_autoptr(GArray) trials = ARRAY_OF(struct trial);
    *known = (struct measured_kernels){ARRAY_OF(struct measured_kernel),
                                       new_nones(model->trace->calls->len), NULL};
    match_calls(model, known, trials);
    sum_recorded_times(model, known, trials);
    g_array_sort(trials, by_total);
    FOR_EACH(struct trial, trial, trials) {
        struct measured_kernel *kernel = kernel_of(known, trial);
        kernel->reject_reason = find_reject_reason(model, trial->capture, kernel->call);
    }
    g_autofree char *trace_id = cache_trace_id(model->trace);
    struct cache_key key = {trace_id, options->simulated ? gpu : NULL, options->max_managed_bytes,
                            options->simulated != NULL};
    if (options->simulated)
        take_from_cache(model, key, known, trials);
    else
        measure_on_gpu(model, options, key, known, trials);
    if (options->simulated && !known->cache_note)
        g_clear_pointer(&known, trials_free);
    return known;
}

void trials_free(struct measured_kernels *known)
{
    if (!known)
        return;
    g_array_unref(known->kernels);
    g_free(known->kernel_of);
    g_free(known->cache_note);
    g_free(known);
}

struct rejected_time {
    const char *reject_reason;
    double ns;
};

static int by_time(gconstpointer a, gconstpointer b)
{
    const struct rejected_time *x = a, *y = b;
    return COMPARE(y->ns, x->ns);
}

void trials_describe(const struct model *model, const struct measured_kernels *known,
                     GPtrArray *notes)
{
    g_autoptr(GHashTable) index = index_new();
    g_autoptr(GArray) reasons = ARRAY_OF(struct rejected_time);
    double total_ns = 0;
    if (known && known->cache_note)
        ADD_NOTE(notes, "%s", known->cache_note);
    if (!known && trace_fact(model->trace, TRACE_FACT_DEEP) && model->counts.launches)
        ADD_NOTE(notes, "The trace holds no kernels, as after memspy strip, so stand-ins guess "
                        "what they touch.");
    for (uint32_t call = 0; known && call < model->trace->calls->len; call++) {
        enum trace_op kind = model_op(model, call)->shape->op;
        if (kind != TRACE_OP_LAUNCH && kind != TRACE_OP_GRAPH_LAUNCH)
            continue;
        struct rejected_time fresh = {
            known->kernel_of[call] == NONE
                ? "it is in a graph, or was not captured"
                : AT(known->kernels, struct measured_kernel, known->kernel_of[call])->reject_reason,
            0};
        total_ns += duration_ns(model, call);
        if (!fresh.reject_reason)
            continue;
        struct key key = {g_str_hash(fresh.reject_reason), 0, 0};
        ((struct rejected_time *)index_item(index, key, reasons, &fresh))->ns +=
            duration_ns(model, call);
    }
    g_array_sort(reasons, by_time);
    for (guint i = 0; i < MIN(reasons->len, MAX_REASONS); i++)
        ADD_NOTE(notes,
                 "For %.0f%% of the kernels' time, a stand-in guesses what the kernel touches, "
                 "which widens the ranges: %s.",
                 100 * AT(reasons, struct rejected_time, i)->ns / MAX(total_ns, 1),
                 AT(reasons, struct rejected_time, i)->reject_reason);
}
