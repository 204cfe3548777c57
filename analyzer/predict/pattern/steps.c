/* Turns the model's calls into steps, with the gaps between them, and cuts those into segments. A
 * call that no mode changes becomes part of a gap. */
#include "model/waits.h"
#include "predict/pattern/builder.h"

/* Threads must really wait out their gaps. So a longer pause of all of them is a segment apart. */
#define LONG_PAUSE_NS 10000000

static void append(struct builder *builder, struct step step)
{
    struct builder_thread *thread = &builder->threads[builder->thread];
    step.thread = builder->thread;
    step.call = builder->call;
    step.gap_ns = thread->gap_ns;
    step.window = thread->window;
    thread->window = NONE;
    step.faults_ns = thread->faults_ns;
    thread->gap_ns = thread->faults_ns = 0;
    builder->segment_steps++;
    builder->pattern->recorded.gaps_ns += (double)step.gap_ns;
    builder->pattern->recorded.cpu_faults_ns += (double)step.faults_ns;
    array_add(builder->pattern->steps, &step);
}

/* All threads begin the next segment together, at the time that the present one has reached. */
static void end_segment(struct builder *builder)
{
    uint64_t end_ns = builder->threads[builder->thread].reached_ns;
    builder_last_step(builder)->ends_segment = true;
    builder->segment_steps = 0;
    g_array_set_size(builder->busy_gpus, 0);
    for (uint8_t i = 0; builder->has_threads && i < PATTERN_MAX_THREADS; i++) {
        if (i == builder->thread)
            continue;
        builder->threads[i].reached_ns = MAX(builder->threads[i].reached_ns, end_ns);
        builder->threads[i].gap_ns = builder->threads[i].faults_ns = 0;
    }
}

/* Ends a segment with added waits, for a program that never lets its GPUs go idle. */
static void force_segment_end(struct builder *builder)
{
    if (!builder->busy_gpus->len)
        array_add(builder->busy_gpus, &builder->pattern->device);
    FOR_EACH(uint32_t, gpu, builder->busy_gpus) {
        struct step wait = step_new(STEP_SYNC_DEVICE);
        wait.stream = builder_legacy_stream(builder, *gpu);
        append(builder, wait);
    }
    end_segment(builder);
}

void builder_add_step(struct builder *builder, struct step step)
{
    uint32_t gpu = step_gpu(builder->pattern, &step);
    if (builder->segment_steps >= SEGMENT_MAX_STEPS && step_is_work(&step))
        force_segment_end(builder);
    if (step_is_work(&step))
        gpus_add(builder->busy_gpus, gpu);
    if (step_is_copy(&step) || step.kind == STEP_FREE)
        span_finder_follow(&builder->spans, &step);
    append(builder, step);
}

/* Host memory belongs to no GPU, whichever was current when it was allocated. */
static bool concerns_pattern(const struct builder *builder, const struct op *op)
{
    return pattern_has_gpu(builder->pattern, op_gpu(builder->model, op)) ||
           op->shape->op == TRACE_OP_ALLOC || op->shape->op == TRACE_OP_FREE;
}

static void follow_call(struct builder *builder, uint32_t index)
{
    const struct model *model = builder->model;
    const struct trace_call *call = model_call(model, index);
    const struct op *op = model_op(model, index);
    struct builder_thread *thread = &builder->threads[builder->thread];
    uint64_t reached_ns = model_skip_unrecorded(model, thread->reached_ns, index);
    uint64_t gap_ns = thread->was_polling ? 0 : excess(call->start_ns, reached_ns);
    uint64_t kept_ns = MAX(excess(gap_ns, builder->cpu_faults[index].counting_ns), gap_ns / 3);
    uint64_t faults_ns = MIN(builder->cpu_faults[index].waited_ns, kept_ns);
    builder->pattern->recorded.run_ns -= (double)(gap_ns - kept_ns);
    thread->was_polling = model->is_polling[index];
    thread->gap_ns += kept_ns - faults_ns;
    thread->faults_ns += faults_ns;
    thread->window = touches_window(model, index);
    thread->reached_ns = MAX(reached_ns, call->end_ns + call->own_ns);
    if (op_is_setup(op) || (concerns_pattern(builder, op) && builder_add_call(builder, index)))
        return;
    bool is_waited_for = pattern_has_gpu(builder->pattern, op_gpu(model, op));
    thread->gap_ns +=
        excess(call->end_ns,
               MAX(call->start_ns + (is_waited_for ? model->wait_ns[index] : 0), reached_ns));
}

/* A call in the order in which they are followed. */
struct ordered_call {
    uint32_t call;
    uint8_t thread;
    uint64_t next_start_ns; /* the earliest start of any that follows */
};

static void add_long_pause(struct builder *builder, uint64_t until_ns)
{
    struct builder_thread *main_thread = &builder->threads[0],
                          *last = &builder->threads[builder->thread];
    uint64_t pause_ns = excess(until_ns, last->reached_ns);
    if (pause_ns < LONG_PAUSE_NS || pause_ns > (uint64_t)INT64_MAX || builder->model->unrecorded)
        return;
    *main_thread = (struct builder_thread){
        .reached_ns = until_ns, .gap_ns = last->gap_ns + pause_ns, .window = NONE};
    builder->thread = 0;
    append(builder, step_new(STEP_PAUSE));
    end_segment(builder);
}

/* A segment can end where no GPU is busy and no other thread is in a call. Where one thread hands
 * over to another, that also makes the second wait for the first. */
static void consider_segment_end(struct builder *builder, const struct ordered_call *at,
                                 bool is_last)
{
    const struct trace_call *call = model_call(builder->model, at->call);
    bool is_quiet = !builder->has_threads || at->next_start_ns >= call->end_ns;
    bool has_drained = builder->busy_gpus->len && step_is_sync(builder_last_step(builder)) &&
                       builder->gpu_done_ns <= call->end_ns + CLOCK_TOLERANCE_NS;
    bool hands_over = !builder->busy_gpus->len && !is_last && at[1].thread != at->thread;
    if (is_quiet && (has_drained || hands_over)) {
        end_segment(builder);
        if (builder->has_threads && !is_last)
            add_long_pause(builder, at->next_start_ns);
    } else if (builder->segment_steps >= SEGMENT_MAX_STEPS) {
        force_segment_end(builder);
    }
}

static int by_return(gconstpointer a, gconstpointer b, gpointer model)
{
    return COMPARE(model_call(model, ((const struct ordered_call *)a)->call)->end_ns,
                   model_call(model, ((const struct ordered_call *)b)->call)->end_ns);
}

/* Sorts calls by return time, so that a waiting thread does not hold up other threads' calls. The
 * calls after the last use of memory are in the run only if another part of the trace follows. */
static GArray *order_calls(struct builder *builder)
{
    const struct model *model = builder->model;
    g_autofree uint8_t *thread_of = pattern_choose_threads(builder->pattern);
    GArray *order = ARRAY_OF(struct ordered_call);
    uint32_t first = model->trace->part_count > 1 ? 0 : model->first_call;
    for (uint32_t i = first;
         i < (model->trace->reader ? model->trace->calls->len : model->end_call); i++) {
        const struct op *op = model_op(model, i);
        builder->has_threads |= thread_of[op->thread];
        if (!op->is_outside)
            array_add(order, &(struct ordered_call){i, thread_of[op->thread], 0});
    }
    if (model->thread_count > 1)
        g_array_sort_with_data(order, by_return, (gpointer)model);
    uint64_t start_ns = UINT64_MAX;
    for (guint i = order->len; i-- > 0;) {
        AT(order, struct ordered_call, i)->next_start_ns = start_ns;
        start_ns =
            MIN(start_ns, model_call(model, AT(order, struct ordered_call, i)->call)->start_ns);
    }
    for (uint8_t i = 0; i < PATTERN_MAX_THREADS; i++)
        builder->threads[i] = (struct builder_thread){.reached_ns = start_ns, .window = NONE};
    return order;
}

static void follow_calls(struct builder *builder)
{
    g_autoptr(GArray) order = order_calls(builder);
    for (guint i = 0; i < order->len; i++) {
        const struct ordered_call *at = AT(order, struct ordered_call, i);
        const struct trace_call *call = model_call(builder->model, at->call);
        uint32_t steps_before = builder->pattern->steps->len;
        builder->thread = at->thread;
        builder->call = at->call;
        follow_call(builder, at->call);
        if (builder->pattern->steps->len == steps_before)
            continue;
        builder->gpu_done_ns =
            MAX(builder->gpu_done_ns, trace_call_gpu_time(builder->model->trace, call).end_ns);
        consider_segment_end(builder, at, i + 1 == order->len);
    }
    force_segment_end(builder);
}

void pattern_add_steps(struct pattern *pattern, const uint32_t *buffer_of,
                       const struct graphs *graphs, GHashTable *launched)
{
    const struct model *model = pattern->model;
    g_autoptr(GHashTable) streams = index_new();
    g_autoptr(GArray) busy_gpus = ARRAY_OF(uint32_t);
    g_autofree struct builder_event *events = g_new0(struct builder_event, model->event_count);
    g_autofree uint64_t *gpu_faults_ns = pattern_gpu_faults_ns(pattern);
    g_autofree uint64_t *work_ns = pattern_gpu_work_ns(pattern, gpu_faults_ns);
    g_autofree struct cpu_faults *cpu_faults = pattern_cpu_faults(model, buffer_of);
    g_autofree struct remote_launch *remote_launches = remote_launches_find(model);
    struct builder builder = {.pattern = pattern,
                              .model = model,
                              .graphs = graphs,
                              .buffer_of = buffer_of,
                              .work_ns = work_ns,
                              .gpu_faults_ns = gpu_faults_ns,
                              .cpu_faults = cpu_faults,
                              .remote_launches = remote_launches,
                              .spans = {.pattern = pattern, .buffer_of = buffer_of},
                              .streams = streams,
                              .events = events,
                              .launched = launched,
                              .busy_gpus = busy_gpus};
    builder_legacy_stream(&builder, pattern->device);
    follow_calls(&builder);
    pattern_set_steps(pattern, pattern->steps);
}
