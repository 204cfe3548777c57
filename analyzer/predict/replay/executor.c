/* The interpreter's back end that makes real CUDA calls. */
#include "predict/replay/executor.h"

#include "machine/gpu/heap.h"

/* Of a gap in which the GPU is idle, only so much passes for real; the rest is just counted. */
#define IDLE_SPIN_NS 100000
#define CLOCK_READ_NS 80 /* a spin overshoots by this much */

struct executor *executor_new(const struct gpu *const *gpus, const struct pattern *pattern)
{
    struct executor *executor = g_new0(struct executor, 1);
    executor->gpus = gpus;
    executor->pattern = pattern;
    executor->streams = g_new0(CUstream, pattern->streams->len);
    executor->events = g_new0(CUevent, pattern->event_count);
    executor->blocks = g_new0(struct block, pattern->buffers->len);
    executor->is_live = g_new0(bool, pattern->buffers->len);
    executor->fits = g_new0(struct gap_fit, pattern->steps->len);
    for (uint32_t thread = 0; thread < PATTERN_MAX_THREADS; thread++)
        executor->threads[thread].cpu_spans = ARRAY_OF(struct cpu_span);
    return executor;
}

void executor_free(struct executor *executor)
{
    const struct gpu *gpu = executor->gpus[executor->pattern->device];
    for (uint32_t i = 0; i < executor->pattern->streams->len; i++)
        if (executor->streams[i])
            gpu->destroy_stream(executor->streams[i]);
    for (uint32_t i = 0; i < executor->pattern->event_count; i++)
        if (executor->events[i])
            gpu->destroy_event(executor->events[i]);
    for (uint32_t thread = 0; thread < PATTERN_MAX_THREADS; thread++)
        g_array_unref(executor->threads[thread].cpu_spans);
    g_free(executor->streams);
    g_free(executor->events);
    g_free(executor->blocks);
    g_free(executor->is_live);
    g_free(executor->fits);
    g_free(executor);
}

CUresult executor_use_gpu(struct executor *executor, uint32_t thread, uint32_t number)
{
    const struct gpu *gpu = executor->gpus[number];
    if (executor->threads[thread].gpu != gpu)
        TRY(gpu->set_context(gpu->context));
    executor->threads[thread].gpu = gpu;
    return CUDA_SUCCESS;
}

/* Makes the GPU of the step's stream current, and gives it. */
static CUresult use_gpu_of(struct executor *executor, const struct step *step,
                           const struct gpu **gpu)
{
    *gpu = executor->gpus[step_gpu(executor->pattern, step)];
    return executor_use_gpu(executor, step->thread, step_gpu(executor->pattern, step));
}

/* This is not timed: the recorded cost of creating streams and events is in the gaps. An event
 * belongs to the GPU that records it, so one that is only waited for is made last. */
static CUresult make_streams_and_events(struct executor *executor)
{
    const struct pattern *pattern = executor->pattern;
    for (int pass = 0; pass < 2; pass++) {
        FOR_EACH(struct step, step, pattern->steps) {
            const struct stream *stream = pattern_stream(pattern, step->stream);
            const struct gpu *gpu = executor->gpus[stream->device];
            bool lacks_stream = !stream->is_legacy && !executor->streams[step->stream];
            bool lacks_event = step->event != NONE && !executor->events[step->event] &&
                               (pass || step->kind == STEP_RECORD);
            if (lacks_stream || lacks_event)
                TRY(executor_use_gpu(executor, 0, stream->device));
            if (lacks_stream)
                TRY(gpu->create_stream(&executor->streams[step->stream],
                                       stream->is_non_blocking ? CU_STREAM_NON_BLOCKING : 0));
            if (lacks_event)
                TRY(gpu->create_event(&executor->events[step->event], CU_EVENT_DISABLE_TIMING));
        }
    }
    return CUDA_SUCCESS;
}

static uint64_t now_ns(void *self, uint32_t thread)
{
    (void)thread;
    return executor_now_ns(self);
}

static bool is_shared(const struct layout *layout, struct span device)
{
    return mode_has(layout_mode(layout, device.buffer), SHARED);
}

static void list_cpu_spans(const struct executor *executor, const struct step *step, GArray *spans)
{
    const struct layout *layout = executor->interpreter.layout;
    g_array_set_size(spans, step->access_count);
    for (uint32_t i = 0; i < step->access_count; i++) {
        const struct access *access = step_access(layout->pattern, step, i);
        struct span span =
            layout_span(layout, is_shared(layout, access->device) ? access->device : access->host);
        *AT(spans, struct cpu_span, i) = (struct cpu_span){
            executor->blocks[span.buffer].cpu + span.offset, span.size_bytes, access->writes,
            access->is_certain, access->pages ? access->host.size_bytes / access->pages : 0};
    }
}

/* Makes the step's accesses, and returns what is left of its gap. They may take as long as the
 * recorded faults did on top of it, but what they leave of that time is no part of the gap. */
static double make_accesses(struct executor *executor, uint32_t index, double gap_ns)
{
    const struct interpreter *interpreter = &executor->interpreter;
    const struct step *step = pattern_step(executor->pattern, index);
    struct executor_thread *thread = &executor->threads[step->thread];
    list_cpu_spans(executor, step, thread->cpu_spans);
    struct gap gap = {AT(thread->cpu_spans, struct cpu_span, 0), step->access_count,
                      whole_number(gap_ns + (double)step->faults_ns * interpreter->layout->scale),
                      interpreter->layout->scale / executor->fit_scale};
    uint64_t start_ns = clock_now_ns();
    double rest_ns =
        cpu_fill_gap(&executor->fits[index], executor->action, interpreter->guess, &gap);
    thread->cpu_access_ns += interpreter->weight * (double)(clock_now_ns() - start_ns);
    return MIN(rest_ns, gap_ns);
}

static void pass_gap(void *self, uint32_t index, uint64_t waited_ns)
{
    struct executor *executor = self;
    const struct step *step = pattern_step(executor->pattern, index);
    double scale = executor->interpreter.layout->scale;
    double rest_ns = (double)step->gap_ns * scale;
    if (step->access_count)
        rest_ns = make_accesses(executor, index, rest_ns);
    double spin_ns = MAX(rest_ns - (double)waited_ns, 0);
    if (!step->is_beside_threads) {
        spin_ns = MIN(spin_ns, (double)step->busy_ns * scale + IDLE_SPIN_NS);
        /* Subtract an overrun only if the GPU was idle: behind a busy GPU it may have been free. */
        if (rest_ns != spin_ns && (rest_ns > 0 || !step->busy_ns))
            executor->uncounted_ns -= signed_whole_number(rest_ns - spin_ns);
    }
    if (spin_ns > CLOCK_READ_NS)
        cpu_spin_until(clock_now_ns() + whole_number(spin_ns) - CLOCK_READ_NS);
}

static void stop_counting(struct executor *executor, uint64_t since_ns)
{
    executor->uncounted_ns += (int64_t)(clock_now_ns() - since_ns);
}

/* The first touch of an untimed buffer was folded away with its allocation, or came before the
 * run. Only page-locking a buffer that the program already had is timed. */
static CUresult allocate(void *self, const struct step *step, bool is_timed)
{
    struct executor *executor = self;
    const struct layout *layout = executor->interpreter.layout;
    const struct pattern_buffer *buffer = pattern_buffer(layout->pattern, step->buffer);
    const struct mode_ops *ops = mode_ops[layout_mode(layout, step->buffer)];
    const struct gpu *gpu = executor->gpus[buffer->gpu];
    struct block *block = &executor->blocks[step->buffer];
    uint64_t bytes = layout_bytes(layout, step->buffer), start_ns = clock_now_ns();
    bool exists = layout_has_pages_already(layout, step->buffer);
    bool is_huge = layout_has_huge_pages(layout, step->buffer);
    *block = (struct block){0};
    TRY(executor_use_gpu(executor, step->thread, buffer->gpu));
    TRY((exists || is_huge ? pageable_allocate : ops->allocate)(gpu, bytes, block));
    if (is_huge)
        heap_ask_for_huge_pages(block->cpu, bytes);
    if ((step->is_untimed || exists) && block->cpu)
        cpu_touch_certain(&(struct cpu_span){block->cpu, bytes, true, true, 0}, 1, GUESS_LIKELY);
    uint64_t touched_ns = clock_now_ns();
    if ((exists || is_huge) && ops->lock)
        TRY(ops->lock(gpu, bytes, block));
    executor->is_live[step->buffer] = true;
    if (!is_timed)
        stop_counting(executor, start_ns);
    else if (exists)
        executor->uncounted_ns += (int64_t)(touched_ns - start_ns);
    return CUDA_SUCCESS;
}

static CUresult release_buffer(struct executor *executor, uint32_t thread, uint32_t index)
{
    const struct layout *layout = executor->interpreter.layout;
    uint32_t number = pattern_buffer(layout->pattern, index)->gpu;
    const struct mode_ops *ops = mode_ops[layout_mode(layout, index)];
    const struct gpu *gpu = executor->gpus[number];
    if (!executor->is_live[index])
        return CUDA_SUCCESS;
    executor->is_live[index] = false;
    TRY(executor_use_gpu(executor, thread, number));
    if (!layout_has_pages_already(layout, index))
        return ops->release(gpu, executor->blocks[index]);
    if (ops->unlock)
        TRY(ops->unlock(gpu, executor->blocks[index]));
    uint64_t start_ns = clock_now_ns();
    pageable_release(gpu, executor->blocks[index]);
    stop_counting(executor, start_ns);
    return CUDA_SUCCESS;
}

static CUresult release(void *self, const struct step *step, bool is_timed)
{
    struct executor *executor = self;
    uint64_t start_ns = executor_now_ns(executor);
    TRY(release_buffer(executor, step->thread, step->buffer));
    if (!is_timed)
        executor->uncounted_ns += (int64_t)(executor_now_ns(executor) - start_ns);
    return CUDA_SUCCESS;
}

/* Rows are kept at full scale only. */
static void set_rows(struct handover *handover, const struct step *step)
{
    uint64_t rows = step_rows(step);
    if (rows < 2)
        return;
    handover->rows = rows;
    handover->size_bytes = rows * step->row_bytes;
    handover->host_pitch = (step->host.size_bytes - step->row_bytes) / (rows - 1);
    handover->device_pitch = (step->device.size_bytes - step->row_bytes) / (rows - 1);
}

static CUresult hand_over(void *self, const struct step *step)
{
    struct executor *executor = self;
    const struct layout *layout = executor->interpreter.layout;
    const struct block *blocks = executor->blocks;
    const struct gpu *gpu;
    struct span host = layout_span(layout, step->host), device = layout_span(layout, step->device);
    struct handover handover = {.to_gpu = step->kind == STEP_UPLOAD,
                                .is_blocking = step->is_blocking,
                                .stream = executor->streams[step->stream],
                                .device = blocks[device.buffer].gpu + device.offset,
                                .size_bytes = device.size_bytes};
    if (!is_shared(layout, device)) {
        handover.host = blocks[host.buffer].cpu + host.offset;
        handover.size_bytes = MIN(host.size_bytes, device.size_bytes);
        if (layout->scale == 1)
            set_rows(&handover, step);
    }
    TRY(use_gpu_of(executor, step, &gpu));
    struct batch *batch = &executor->threads[step->thread].batch;
    TRY(layout_batches(layout, step)
            ? batch_add(batch, gpu, &handover)
            : mode_ops[layout_mode(layout, device.buffer)]->hand_over(gpu, &handover));
    return step->has_next_in_batch ? CUDA_SUCCESS : batch_send(batch, gpu, handover.stream);
}

static CUresult launch(void *self, const struct step *step)
{
    struct executor *executor = self;
    const struct interpreter *interpreter = &executor->interpreter;
    const struct layout *layout = interpreter->layout;
    const struct gpu *gpu;
    executor->threads[step->thread].kernels_ns +=
        interpreter->weight * layout->scale * layout_kernel_ns(layout, step, interpreter->guess);
    TRY(use_gpu_of(executor, step, &gpu));
    return stand_in_launch(gpu, layout, interpreter->guess, executor->blocks, step,
                           executor->streams[step->stream]);
}

static CUresult record_event(void *self, const struct step *step)
{
    struct executor *executor = self;
    const struct gpu *gpu;
    TRY(use_gpu_of(executor, step, &gpu));
    return gpu->record_event(executor->events[step->event], executor->streams[step->stream]);
}

static CUresult wait_event(void *self, const struct step *step)
{
    struct executor *executor = self;
    const struct gpu *gpu;
    TRY(use_gpu_of(executor, step, &gpu));
    return gpu->wait_event(executor->streams[step->stream], executor->events[step->event], 0);
}

static CUresult sync_event(void *self, const struct step *step)
{
    struct executor *executor = self;
    return executor->gpus[executor->pattern->device]->sync_event(executor->events[step->event]);
}

static CUresult sync_stream(void *self, uint32_t thread, uint32_t stream)
{
    struct executor *executor = self;
    uint32_t gpu = pattern_stream(executor->pattern, stream)->device;
    TRY(executor_use_gpu(executor, thread, gpu));
    return executor->gpus[gpu]->sync_stream(executor->streams[stream]);
}

static CUresult sync_device(void *self, uint32_t thread, uint32_t gpu)
{
    struct executor *executor = self;
    TRY(executor_use_gpu(executor, thread, gpu));
    return executor->gpus[gpu]->sync_device();
}

static const struct backend backend = {.now_ns = now_ns,
                                       .run_threads = executor_run_threads,
                                       .pass_gap = pass_gap,
                                       .allocate = allocate,
                                       .release = release,
                                       .hand_over = hand_over,
                                       .launch = launch,
                                       .record_event = record_event,
                                       .wait_event = wait_event,
                                       .sync_event = sync_event,
                                       .sync_stream = sync_stream,
                                       .sync_device = sync_device};

/* Time in calls other than allocations counts as copying, as far as kernels do not explain it. */
static void collect_expenses(struct executor *executor, struct timing *timing)
{
    double *ns = timing->expenses_ns;
    timing->threads = interpreter_add_up(&executor->interpreter);
    for (uint32_t i = 0; i < PATTERN_MAX_THREADS; i++) {
        struct executor_thread *thread = &executor->threads[i];
        ns[EXPENSE_CPU_ACCESS] += thread->cpu_access_ns;
        ns[EXPENSE_KERNELS] += thread->kernels_ns;
        thread->cpu_access_ns = thread->kernels_ns = 0;
        thread->batch.count = 0; /* a failure may have left one unsent */
    }
    ns[EXPENSE_ALLOCATION] = MAX(timing->threads.lifetimes_ns, 0);
    ns[EXPENSE_COPIES] = MAX(timing->threads.calls_ns - ns[EXPENSE_KERNELS], 0);
}

CUresult executor_execute(struct executor *executor, const struct layout *layout, enum guess guess,
                          enum fit_action action, struct timing *timing)
{
    const struct pattern *pattern = executor->pattern;
    executor->interpreter = (struct interpreter){
        .backend = &backend,
        .self = executor,
        .layout = layout,
        .guess = guess,
        .has_concurrent_managed = executor->gpus[pattern->device]->has_concurrent_managed};
    executor->action = action;
    executor->fit_scale = action == FIT_MEASURE ? layout->scale : executor->fit_scale;
    *timing = (struct timing){0};
    TRY(make_streams_and_events(executor));
    heap_start_measurement();
    CUresult result = interpreter_run(&executor->interpreter, &timing->total_ns);
    collect_expenses(executor, timing);
    for (guint i = 0; result != CUDA_SUCCESS && i < pattern->gpus->len; i++)
        sync_device(executor, 0, *AT(pattern->gpus, uint32_t, i));
    for (uint32_t i = 0; i < pattern->buffers->len; i++)
        release_buffer(executor, 0, i);
    executor_use_gpu(executor, 0, pattern->device);
    return result;
}
