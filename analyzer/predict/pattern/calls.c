/* Gives the steps that stand for one call. */
#include "predict/pattern/builder.h"

/* A kernel's first launch also loads its code; time beyond this is taken to be that. */
#define USUAL_LAUNCH_NS 20000
/* A wait that outlasts the GPU's work by more than this did other work, such as trimming a pool. */
#define SLOW_WAKE_UP_NS 100000
/* Replay launches a graph's nodes one by one. Shorter kernels are joined, or it could not keep up.
 */
#define SHORT_NODE_NS 20000
#define NODE_LAG_NS 5000 /* a longer pause between two nodes is a wait for another branch */

uint32_t builder_legacy_stream(struct builder *builder, uint32_t gpu)
{
    return index_position(builder->streams, (struct key){gpu, NONE, false},
                          builder->pattern->streams,
                          &(struct stream){.device = gpu, .is_legacy = true});
}

static uint32_t stream_for(struct builder *builder, const struct op *op)
{
    const struct stream *stream = model_stream(builder->model, op->stream);
    if (stream->is_legacy || !op_has_stream(op))
        return builder_legacy_stream(builder, op_gpu(builder->model, op));
    return index_position(builder->streams, (struct key){stream->device, op->stream, false},
                          builder->pattern->streams, stream);
}

/* An event belongs to one GPU, so a handle that turns up on another is a new event. */
static uint32_t event_for(struct builder *builder, const struct op *op, uint32_t stream)
{
    struct builder_event *event = &builder->events[op->event];
    uint32_t gpu = pattern_stream(builder->pattern, stream)->device;
    if (!event->number || (op->shape->op == TRACE_OP_EVENT_RECORD && event->gpu != gpu))
        *event = (struct builder_event){++builder->pattern->event_count, gpu};
    return event->number - 1;
}

static struct step step_for(struct builder *builder, enum step_kind kind, const struct op *op,
                            uint32_t stream)
{
    struct step step = step_new(kind);
    step.site = op->site;
    step.stream = stream;
    step.event = op->event == NONE ? NONE : event_for(builder, op, stream);
    return step;
}

static void add_plain_step(struct builder *builder, enum step_kind kind, const struct op *op)
{
    builder_add_step(builder, step_for(builder, kind, op, stream_for(builder, op)));
}

static void add_loading_time(struct builder *builder, uint32_t call)
{
    const struct trace_shape *shape = model_op(builder->model, call)->shape;
    uint64_t code = shape->op == TRACE_OP_LAUNCH ? (uintptr_t)shape->kernel : shape->handle;
    if (g_hash_table_add(builder->launched, GSIZE_TO_POINTER(code)))
        builder_add_gap(builder, excess(model_call_ns(builder->model, call), USUAL_LAUNCH_NS));
}

/* The slowness of pages that the driver left on the host goes with the buffer's mode. */
static void split_off_remote_time(const struct builder *builder, uint32_t call, struct step *step)
{
    const struct remote_launch *remote =
        builder->remote_launches ? &builder->remote_launches[call] : NULL;
    if (!remote || !remote->usual_ns || builder->buffer_of[remote->buffer] == NONE)
        return;
    step->duration_ns = MIN(step->duration_ns, remote->usual_ns);
    step->remote_ns = (float)excess(builder->work_ns[call], step->duration_ns);
}

static void add_kernel(struct builder *builder, uint32_t index)
{
    const struct trace_call *call = model_call(builder->model, index);
    const struct op *op = model_op(builder->model, index);
    struct step step = step_for(builder, STEP_KERNEL, op, stream_for(builder, op));
    struct interval time = trace_call_gpu_time(builder->model->trace, call);
    step.duration_ns = builder->work_ns[index];
    step.threads = trace_call_threads(builder->model->trace, call);
    span_finder_fill(&builder->spans, index, &step);
    split_off_remote_time(builder, index, &step);
    if (!step.is_exact)
        add_loading_time(builder, index);
    builder->pattern->recorded.kernels_ns += (double)(time.end_ns - time.start_ns);
    builder_add_step(builder, step);
}

static struct span span_of(const struct builder *builder, const struct operand *operand)
{
    return (struct span){builder->buffer_of[operand->buffer], operand->offset,
                         MAX(operand->span_bytes, operand->size_bytes)};
}

/* Adds a step for each of the op's copies between two of the pattern's buffers, and counts them. */
static uint32_t add_transfers(struct builder *builder, const struct op *op, uint32_t stream)
{
    uint32_t count = 0;
    for (uint32_t i = 0; op->shape->op == TRACE_OP_COPY && i < op->operand_count; i += 2) {
        const struct operand *pair = model_operand(builder->model, op, i);
        if (!pattern_has_pair(builder->pattern, builder->buffer_of, pair))
            continue;
        bool is_upload = model_buffer(builder->model, pair[0].buffer)->mode == MODE_DEVICE;
        struct step step = step_for(builder, is_upload ? STEP_UPLOAD : STEP_DOWNLOAD, op, stream);
        step.host = span_of(builder, &pair[is_upload]);
        step.device = span_of(builder, &pair[!is_upload]);
        step.size_bytes = MIN(pair[0].size_bytes, pair[1].size_bytes);
        step.row_bytes = pair->row_bytes;
        step.is_blocking = !op_is_async(op);
        step.is_batched = op->operand_count > 2;
        builder_add_step(builder, step);
        if (count++ && step_is_copy(builder_last_step(builder) - 1))
            builder_last_step(builder)[-1].has_next_in_batch = true;
    }
    return count;
}

/* Returns false for a copy that only the CPU does. */
static bool add_copy(struct builder *builder, uint32_t index)
{
    const struct model *model = builder->model;
    const struct op *op = model_op(model, index);
    if (add_transfers(builder, op, stream_for(builder, op))) {
        builder->pattern->recorded.transfers_ns +=
            (double)MAX(builder->work_ns[index], model_active_ns(model, index));
        return true;
    }
    if (!op->operand_count || !model_call(model, index)->work_count)
        return false;
    /* CUPTI reports a copy between host buffers as work, but the calling thread makes it. */
    bool is_on_cpu = op->blocking && model_direction(model, model_operand(model, op, 0)) == H2H;
    if (!is_on_cpu)
        add_kernel(builder, index);
    if (is_on_cpu ? model->wait_ns[index] > 0 : op->blocking == BLOCKING_SYNC_COPY)
        add_plain_step(builder, STEP_SYNC_STREAM, op);
    return !is_on_cpu;
}

/* Adds an allocation or a free. Returns false if the call keeps its recorded time. */
static bool add_lifetime(struct builder *builder, uint32_t index, enum step_kind kind)
{
    const struct op *op = model_op(builder->model, index);
    bool is_replayed = false;
    if (builder->model->wait_ns[index] && pattern_has_gpu(builder->pattern, op->shape->device))
        add_plain_step(builder, STEP_SYNC_DEVICE, op);
    for (uint32_t i = 0; i < op->operand_count; i++) {
        struct step step = step_for(builder, kind, op, LEGACY_STREAM);
        step.buffer = builder->buffer_of[model_operand(builder->model, op, i)->buffer];
        if (step.buffer == NONE)
            continue;
        is_replayed |= !pattern_buffer(builder->pattern, step.buffer)->keeps_recorded_cost;
        builder_add_step(builder, step);
    }
    if (is_replayed)
        builder->pattern->recorded.lifetimes_ns += (double)model_active_ns(builder->model, index);
    return is_replayed;
}

/* One launch of a graph whose capture is known. */
struct graph_launch {
    const struct capture *capture;
    uint32_t stream;
    uint32_t last_kernel; /* the step of its last node, if that was a kernel; or NONE */
    uint64_t last_end_ns; /* of that node */
    double fault_share;   /* of its time, which each kernel is taken to have too */
};

/* A graph's branches wait only for its own events, whatever streams they were captured in. */
static uint32_t stream_in_graph(struct builder *builder, const struct graph_launch *launch,
                                const struct op *op)
{
    uint32_t gpu = pattern_stream(builder->pattern, launch->stream)->device;
    if (op->stream == launch->capture->stream)
        return launch->stream;
    return index_position(builder->streams, (struct key){gpu, op->stream, true},
                          builder->pattern->streams,
                          &(struct stream){.device = gpu, .is_non_blocking = true});
}

static void add_kernel_node(struct builder *builder, struct graph_launch *launch, uint32_t call,
                            const struct trace_work *work)
{
    const struct op *op = model_op(builder->model, call);
    struct step step = step_for(builder, STEP_KERNEL, op, stream_in_graph(builder, launch, op));
    struct step *last = builder_last_step(builder);
    uint64_t recorded_ns = work->end_ns - work->start_ns;
    uint64_t duration_ns =
        excess(recorded_ns, whole_number((double)recorded_ns * launch->fault_share));
    bool is_launch = op->shape->op == TRACE_OP_LAUNCH;
    bool joins = is_launch && launch->last_kernel == builder->pattern->steps->len - 1 &&
                 last->stream == step.stream && MIN(last->duration_ns, duration_ns) < SHORT_NODE_NS;
    struct step *kernel = joins ? last : &step;
    kernel->duration_ns +=
        duration_ns + (joins ? MIN(excess(work->start_ns, launch->last_end_ns), NODE_LAG_NS) : 0);
    kernel->threads = MAX(kernel->threads, trace_work_shape(builder->model->trace, work)->threads);
    span_finder_fill(&builder->spans, call, kernel);
    if (!joins)
        builder_add_step(builder, step);
    builder->pattern->recorded.kernels_ns += (double)recorded_ns;
    launch->last_kernel = is_launch ? builder->pattern->steps->len - 1 : NONE;
    launch->last_end_ns = work->end_ns;
}

static void add_graph(struct builder *builder, uint32_t index)
{
    double faults_ns = (double)builder->gpu_faults_ns[index];
    struct graph_launch launch = {
        .capture = graphs_capture(builder->graphs, index),
        .stream = stream_for(builder, model_op(builder->model, index)),
        .last_kernel = NONE,
        .fault_share = faults_ns / MAX(faults_ns + (double)builder->work_ns[index], 1)};
    if (!launch.capture) {
        pattern_note(builder->pattern,
                     "A graph that no recorded stream capture explains is replayed as one kernel "
                     "of its recorded length, so its copies keep their mode.");
        add_kernel(builder, index);
        return;
    }
    g_autofree const struct trace_work **works =
        graphs_match(builder->model, launch.capture, index);
    add_loading_time(builder, index);
    builder_add_step(builder, step_new(STEP_PAUSE));
    for (guint i = 0; i < launch.capture->calls->len; i++) {
        uint32_t call = *AT(launch.capture->calls, uint32_t, i);
        const struct op *op = model_op(builder->model, call);
        uint32_t stream = stream_in_graph(builder, &launch, op);
        enum step_kind kind =
            op->shape->op == TRACE_OP_EVENT_RECORD ? STEP_RECORD : STEP_WAIT_EVENT;
        if (!works[i])
            builder_add_step(builder, step_for(builder, kind, op, stream));
        else if (add_transfers(builder, op, stream))
            builder->pattern->recorded.transfers_ns +=
                (double)(works[i]->end_ns - works[i]->start_ns);
        else
            add_kernel_node(builder, &launch, call, works[i]);
    }
}

static void add_wait(struct builder *builder, uint32_t index, enum step_kind kind)
{
    const struct trace_call *call = model_call(builder->model, index);
    add_plain_step(builder, kind, model_op(builder->model, index));
    uint64_t late_ns = excess(call->end_ns, MAX(call->start_ns, builder->gpu_done_ns));
    if (!builder->has_untimed_work && late_ns > SLOW_WAKE_UP_NS)
        builder_add_gap(builder, late_ns);
    builder->has_untimed_work &= kind != STEP_SYNC_DEVICE;
}

bool builder_add_call(struct builder *builder, uint32_t index)
{
    static const enum step_kind plain[TRACE_OP_COUNT] = {
        [TRACE_OP_EVENT_RECORD] = STEP_RECORD,     [TRACE_OP_STREAM_WAIT] = STEP_WAIT_EVENT,
        [TRACE_OP_STREAM_SYNC] = STEP_SYNC_STREAM, [TRACE_OP_STREAM_QUERY] = STEP_SYNC_STREAM,
        [TRACE_OP_EVENT_QUERY] = STEP_SYNC_EVENT,  [TRACE_OP_EVENT_SYNC] = STEP_SYNC_EVENT,
        [TRACE_OP_DEVICE_SYNC] = STEP_SYNC_DEVICE};
    const struct op *op = model_op(builder->model, index);
    enum trace_op kind = op->shape->op;
    if (!op->ran)
        return builder->model->is_polling[index];
    builder->has_untimed_work |=
        kind == TRACE_OP_PREFETCH || kind == TRACE_OP_HOST_FUNCTION ||
        (trace_op_makes_work(kind) &&
         !trace_call_gpu_time(builder->model->trace, model_call(builder->model, index)).end_ns);
    if (kind == TRACE_OP_HOST_FUNCTION)
        pattern_note(builder->pattern, "Host functions in streams are not replayed.");
    if (kind == TRACE_OP_ALLOC || kind == TRACE_OP_FREE)
        return add_lifetime(builder, index, kind == TRACE_OP_ALLOC ? STEP_ALLOC : STEP_FREE);
    if (kind == TRACE_OP_COPY)
        return add_copy(builder, index);
    if (kind == TRACE_OP_GRAPH_LAUNCH)
        add_graph(builder, index);
    else if (trace_op_makes_work(kind))
        add_kernel(builder, index);
    else if (op_is_sync(op))
        add_wait(builder, index, plain[kind]);
    else if (plain[kind])
        add_plain_step(builder, plain[kind], op);
    if (op->blocking == BLOCKING_MEMSET)
        add_plain_step(builder, STEP_SYNC_STREAM, op);
    return trace_op_makes_work(kind) || plain[kind];
}
