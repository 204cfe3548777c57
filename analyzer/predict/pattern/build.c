/* Builds a pattern by calling the passes in order, for each part of the trace. */
#include "model/interval_set.h"
#include "model/kernel_extents.h"
#include "predict/pattern/passes.h"
#include "predict/whatif/whatif.h"

static bool is_all_measured(const struct pattern *pattern)
{
    FOR_EACH(struct step, step, pattern->steps)
        if (step->span_count && !step->is_exact && !step->is_measured)
            return false;
    return touches_are_measured(pattern->model);
}

static double find_baseline_ns(const struct pattern *pattern)
{
    g_autofree struct whatif *whatif =
        whatif_build(pattern->model, pattern->request.report_profile);
    return whatif_baseline_ns(whatif, whatif_simulate(whatif));
}

/* A part without buffers gets steps only if other parts may have some. */
static struct pattern *build_part(const struct model *model, const struct pattern_request *request,
                                  struct earlier_parts *earlier)
{
    struct pattern *pattern = pattern_new(model, request);
    struct graphs *graphs = graphs_find(model);
    g_autofree uint32_t *buffer_of = pattern_choose_buffers(pattern, graphs, earlier);
    if (pattern->buffers->len || trace_is_in_parts(model->trace)) {
        pattern->memory_rate = gpu_memory_rate(model->trace, pattern->device);
        pattern->recorded.run_ns = find_baseline_ns(pattern);
        pattern_add_steps(pattern, buffer_of, graphs, earlier->launched);
        pattern->is_measured = is_all_measured(pattern);
        pattern_infer_reallocs(pattern);
        pattern_derive_copies(pattern);
        pattern_group_buffers(pattern);
        pattern_find_successors(pattern);
        pattern_rule_out_sharing(pattern);
        pattern_assign_accesses(pattern);
        pattern_find_first_touches(pattern);
        pattern_fit_lifetimes(pattern, false);
        pattern->unfolded_steps = pattern->steps->len;
    }
    graphs_free(graphs);
    return pattern;
}

static struct pattern *finish(struct pattern *pattern)
{
    pattern_fit_lifetimes(pattern, true);
    pattern_find_gpus(pattern);
    pattern_find_hazards(pattern);
    pattern_order_threads(pattern);
    return pattern;
}

static bool check_timings(const struct model *model, GError **error)
{
    const char *why = trace_fact(model->trace, TRACE_FACT_NO_TIMINGS);
    return model->has_timings || (model->trace->reader && !why) ||
           FAIL(error, "%s lacks the GPU timings that a replay needs: %s.", model->trace->path,
                why ? why
                    : "most did not reach the file; record a run that ends normally, with no other "
                      "profiler");
}

static struct earlier_parts earlier_parts_new(void)
{
    return (struct earlier_parts){g_hash_table_new(NULL, NULL), ARRAY_OF(struct set_interval),
                                  index_new(), NULL};
}

static void earlier_parts_clear(struct earlier_parts *earlier)
{
    RELEASE_ALL(g_hash_table_unref, earlier->launched, earlier->counted);
    g_array_unref(earlier->host_ranges);
}

/* `whole` is NULL for the first part. */
static struct pattern *add_part(struct pattern *whole, struct pattern *part)
{
    pattern_fold(part);
    if (!trace_is_in_parts(part->model->trace))
        return part;
    pattern_compact(part);
    if (!whole)
        return part;
    pattern_append(whole, part);
    pattern_fold(whole);
    pattern_compact(whole);
    return whole;
}

struct pattern *pattern_build(struct model *model, const struct pattern_request *request,
                              GError **error)
{
    struct earlier_parts earlier = earlier_parts_new();
    struct pattern *pattern = NULL;
    bool is_ok;
    while ((is_ok = check_timings(model, error))) {
        earlier.pattern = pattern = add_part(pattern, build_part(model, request, &earlier));
        if (request->progress)
            request->progress(model);
        if (!model->trace->reader || !(is_ok = model_advance(model, error)))
            break;
    }
    earlier_parts_clear(&earlier);
    if (is_ok)
        return finish(pattern);
    pattern_free(pattern);
    return NULL;
}

struct pattern *pattern_unfold(const struct pattern *folded)
{
    struct earlier_parts earlier = earlier_parts_new();
    struct pattern *pattern = build_part(folded->model, &folded->request, &earlier);
    earlier_parts_clear(&earlier);
    return finish(pattern);
}
