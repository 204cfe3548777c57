/* Chooses what a replay is about: the GPUs, and the buffers of their host<->device copies. */

#include "predict/pattern/passes.h"

/* The host's side of a copy whose mode could be changed, or NULL. */
static const struct operand *host_side(const struct model *model, const struct operand *pair)
{
    enum mode to = model_buffer(model, pair[0].buffer)->mode;
    enum mode from = model_buffer(model, pair[1].buffer)->mode;
    if (pair->size_bytes && to == MODE_DEVICE && mode_copies(from))
        return &pair[1];
    return pair->size_bytes && from == MODE_DEVICE && mode_copies(to) ? &pair[0] : NULL;
}

bool pattern_has_pair(const struct pattern *pattern, const uint32_t *buffer_of,
                      const struct operand *pair)
{
    return host_side(pattern->model, pair) && buffer_of[pair[0].buffer] != NONE &&
           buffer_of[pair[1].buffer] != NONE;
}

static uint32_t largest(const double *values, uint32_t count, uint32_t *nonzero)
{
    uint32_t best = 0;
    *nonzero = 0;
    for (uint32_t i = 0; i < count; i++) {
        *nonzero += values[i] > 0;
        best = values[i] > values[best] ? i : best;
    }
    return best;
}

/* Only a deep recording shows when the CPU and the GPU take turns with a shared buffer. One that
 * both may use at once keeps its mode, since copies could not replace it. */
static bool is_shared(const struct model *model, const struct buffer *buffer)
{
    return model->touches && !buffer->may_be_polled && mode_has(buffer->mode, SHARED) &&
           buffer->in_kernel && !buffer->copied && buffer->alloc_call != NONE;
}

struct traffic {
    double bytes[TRACE_MAX_DEVICES][MODE_COUNT];
    bool is_used[TRACE_MAX_DEVICES];
};

static void count_op(struct traffic *traffic, const struct model *model, const struct op *op)
{
    uint32_t gpu = op_gpu(model, op);
    traffic->is_used[gpu] |= trace_op_makes_work(op->shape->op);
    for (uint32_t i = 0; op->shape->op == TRACE_OP_LAUNCH && i < op->operand_count; i++) {
        const struct operand *operand = model_operand(model, op, i);
        const struct buffer *buffer = model_buffer(model, operand->buffer);
        if (is_shared(model, buffer))
            traffic->bytes[gpu][buffer->mode] += (double)operand->span_bytes;
    }
    for (uint32_t i = 0; op->shape->op == TRACE_OP_COPY && i < op->operand_count; i += 2) {
        const struct operand *host = host_side(model, model_operand(model, op, i));
        if (host)
            traffic->bytes[gpu][model_buffer(model, host->buffer)->mode] +=
                (double)host->size_bytes;
    }
}

static void count_traffic(struct traffic *traffic, const struct model *model,
                          const struct graphs *graphs)
{
    for (uint32_t call = 0; call < model->trace->calls->len; call++) {
        const GArray *nodes = graphs_calls(graphs, call);
        if (model_op(model, call)->ran)
            count_op(traffic, model, model_op(model, call));
        for (guint i = 0; nodes && i < nodes->len; i++)
            count_op(traffic, model, model_op(model, *AT(nodes, uint32_t, i)));
    }
}

/* The first part of a trace that has any buffers decides for the later ones. */
static void choose_gpus(struct pattern *pattern, const struct traffic *traffic,
                        const struct pattern *earlier)
{
    double gpu_bytes[TRACE_MAX_DEVICES] = {0};
    uint32_t used_count = 0, copying_count;
    bool lacks_any = false;
    for (uint32_t gpu = 0; gpu < TRACE_MAX_DEVICES; gpu++) {
        for (enum mode mode = 0; mode < MODE_COUNT; mode++)
            gpu_bytes[gpu] += traffic->bytes[gpu][mode];
        used_count += traffic->is_used[gpu];
        lacks_any |= traffic->is_used[gpu] && gpu >= pattern->request.gpu_count;
    }
    pattern->device =
        earlier ? earlier->device : largest(gpu_bytes, TRACE_MAX_DEVICES, &copying_count);
    pattern->has_only_main = earlier ? earlier->has_only_main : lacks_any;
    if (used_count > 1 && lacks_any)
        pattern_note(pattern,
                     "The program uses %u GPUs, and they are not all at hand. Only its work on %s "
                     "is replayed; `--machine` simulates all of it.",
                     used_count, pattern->has_only_main ? "the busiest" : "those that are");
    for (uint32_t gpu = 0; gpu < TRACE_MAX_DEVICES; gpu++)
        for (enum mode mode = 0; pattern_has_gpu(pattern, gpu) && mode < MODE_COUNT; mode++)
            pattern->bytes_by_mode[mode] += traffic->bytes[gpu][mode];
}

void pattern_name_mode(struct pattern *pattern)
{
    uint32_t modes;
    enum mode mode = largest(pattern->bytes_by_mode, MODE_COUNT, &modes);
    pattern->recorded_mode = modes ? mode : pattern->recorded_mode;
    pattern->is_mixed = modes > 1;
}

/* No new page can be had as fast as a registration that found its pages in place. */
static bool was_touched_when_registered(const struct pattern *pattern, const struct buffer *source)
{
    return source->memory == TRACE_MEMORY_REGISTERED && source->alloc_call != NONE &&
           (double)model_call_ns(pattern->model, source->alloc_call) <
               pattern_least_first_touch_ns(pattern, source->size_bytes);
}

static struct pattern_buffer buffer_from(const struct pattern *pattern, uint32_t index,
                                         uint32_t gpu)
{
    const struct buffer *source = model_buffer(pattern->model, index);

    bool has_own_gpu = source->mode == MODE_DEVICE && source->alloc_call != NONE &&
                       pattern_has_gpu(pattern, source->device);
    return (struct pattern_buffer){.source = index,
                                   .site = source->site,
                                   .gpu = has_own_gpu ? source->device : gpu,
                                   .size_bytes = source->size_bytes,
                                   .count = 1,
                                   .is_carried =
                                       source->alloc_call < pattern->model->trace->carried_count,
                                   .mode = source->mode,
                                   .shared_as = NO_MODE,
                                   .is_inferred = source->alloc_call == NONE,
                                   .is_prefilled = was_touched_when_registered(pattern, source)};
}

static uint32_t add_buffer(struct pattern *pattern, uint32_t *buffer_of,
                           const struct operand *operand, uint32_t gpu)
{
    const struct buffer *source = model_buffer(pattern->model, operand->buffer);
    if (buffer_of[operand->buffer] == NONE) {
        enum trace_memory memory = source->memory;
        struct pattern_buffer buffer = buffer_from(pattern, operand->buffer, gpu);
        buffer.keeps_mode = !buffer_may_be_heap(source);
        buffer.can_share = memory != TRACE_MEMORY_ARRAY && memory != TRACE_MEMORY_SYMBOL &&
                           memory != TRACE_MEMORY_IMPORTED;
        buffer.keeps_recorded_cost =
            source->mode == MODE_DEVICE && (memory != TRACE_MEMORY_DEVICE || buffer.is_inferred);
        buffer_of[operand->buffer] = array_add(pattern->buffers, &buffer);
    }
    /* A copy can run on from one mapping of the virtual-memory API into the next. */
    struct pattern_buffer *buffer = pattern_buffer(pattern, buffer_of[operand->buffer]);
    buffer->size_bytes =
        MAX(buffer->size_bytes, operand->offset + MAX(operand->span_bytes, operand->size_bytes));
    return buffer_of[operand->buffer];
}

static void add_pair(struct pattern *pattern, uint32_t *buffer_of, const struct op *op,
                     const struct operand *pair)
{
    uint32_t gpu = op_gpu(pattern->model, op);
    const struct operand *host_operand = host_side(pattern->model, pair);
    if (!host_operand)
        return;
    bool is_upload = host_operand == &pair[1];
    uint32_t host = add_buffer(pattern, buffer_of, host_operand, gpu);
    struct pattern_buffer *device =
        pattern_buffer(pattern, add_buffer(pattern, buffer_of, &pair[!is_upload], gpu));
    device->is_in_graph = pattern_buffer(pattern, host)->is_in_graph |= !op->ran;
    device->uploaded |= is_upload;
    device->downloaded |= !is_upload;
    if (operands_repack(&pair[0], &pair[1])) {
        device->can_share = false;
        pattern->divergence = "a 2D or 3D copy lays the rows out differently on the two sides";
    } else if (pattern_buffer(pattern, host)->keeps_mode) {
        device->can_share = false;
        pattern->divergence = "the host's side is a mapped file, shared memory or a stack";
    }
    pattern_buffer(pattern, host)->can_share &= device->can_share;
}

static void add_shared(struct pattern *pattern, uint32_t *buffer_of, uint32_t index, uint32_t gpu)
{
    const struct buffer *source = model_buffer(pattern->model, index);
    if (buffer_of[index] != NONE || !is_shared(pattern->model, source))
        return;
    struct pattern_buffer buffer = buffer_from(pattern, index, gpu);
    buffer.mode = MODE_PAGEABLE;
    buffer.can_share = true;
    buffer.shared_as = source->mode;
    buffer.partner = array_add(pattern->buffers, &buffer);
    buffer.mode = MODE_DEVICE;
    /* Replay gets mapped memory from cudaHostAlloc, which costs far more than this did. */
    buffer.keeps_recorded_cost = buffer.is_prefilled;
    buffer.is_prefilled = false;
    buffer_of[index] = array_add(pattern->buffers, &buffer);
}

static void add_buffers_of(struct pattern *pattern, uint32_t *buffer_of, const struct op *op)
{
    const struct model *model = pattern->model;
    for (uint32_t i = 0; pattern_has_gpu(pattern, op_gpu(model, op)) && i < op->operand_count;
         i++) {
        if (op->shape->op == TRACE_OP_COPY && i % 2 == 0)
            add_pair(pattern, buffer_of, op, model_operand(model, op, i));
        else if (op->shape->op == TRACE_OP_LAUNCH)
            add_shared(pattern, buffer_of, model_operand(model, op, i)->buffer, op_gpu(model, op));
    }
}

/* Shared buffers that the pattern leaves out keep their mode. If the pattern has no buffers at all,
 * they give the recorded mode. */
static void describe_shared(struct pattern *pattern)
{
    double bytes[MODE_COUNT] = {0};
    FOR_EACH(struct buffer, buffer, pattern->model->buffers)
        if (mode_has(buffer->mode, SHARED) && !is_shared(pattern->model, buffer))
            bytes[buffer->mode] += (double)buffer->size_bytes;
    uint32_t modes;
    enum mode mode = largest(bytes, MODE_COUNT, &modes);
    if (!pattern->buffers->len)
        pattern->recorded_mode = modes ? mode : NO_MODE;
    else if (modes)
        pattern_note(pattern, "The program's %s buffers stay as they are in every mode.",
                     mode_name(mode));
}

uint32_t *pattern_choose_buffers(struct pattern *pattern, const struct graphs *graphs,
                                 struct earlier_parts *earlier)
{
    const struct model *model = pattern->model;
    uint32_t *buffer_of = new_nones(model->buffers->len);
    g_autofree struct traffic *traffic = g_new0(struct traffic, 1);
    count_traffic(traffic, model, graphs);
    choose_gpus(pattern, traffic,
                earlier->pattern && earlier->pattern->buffers->len ? earlier->pattern : NULL);
    FOR_EACH(struct op, op, model->ops)
        if (op->ran)
            add_buffers_of(pattern, buffer_of, op);
    FOR_EACH(struct capture, capture, graphs->captures)
        for (guint i = 0; capture->is_launched && i < capture->calls->len; i++)
            add_buffers_of(pattern, buffer_of, model_op(model, *AT(capture->calls, uint32_t, i)));
    if (trace_is_in_parts(model->trace))
        pattern_follow_buffers(pattern, buffer_of, earlier);
    describe_shared(pattern);
    pattern_name_mode(pattern);
    return buffer_of;
}
