#include "predict/trial/launch_setup.h"

#include "kernels/stand_in.h"
#include "predict/trial/internal.h"

#define USUAL_SHARED_BYTES (48 * KIB) /* a kernel must opt in to more shared memory */
#define LEAD_NS 100000 /* of the kernel that keeps the GPU busy before the timed one */

static struct allocation *find_allocation(const struct launch_setup *setup, uint64_t address)
{
    FOR_EACH(struct allocation, alloc, setup->allocs)
        if (address - alloc->address < alloc->size_bytes)
            return alloc;
    return NULL;
}

void setup_init(struct launch_setup *setup, const struct gpu *gpu, const struct model *model,
                const struct trace_capture *capture, uint32_t call)
{
    const struct op *op = model_op(model, call);
    *setup = (struct launch_setup){
        .gpu = gpu, .model = model, .capture = capture, .allocs = ARRAY_OF(struct allocation)};
    for (uint32_t i = 1; i < capture->snapshot_count; i++) {
        const struct trace_snapshot *snapshot = snapshot_at(model->trace, capture, i);
        if (snapshot->size_bytes && !find_allocation(setup, snapshot->address))
            array_add(setup->allocs, &(struct allocation){.address = snapshot->address,
                                                          .size_bytes = snapshot->size_bytes,
                                                          .pieces = g_ptr_array_new()});
        const struct allocation *alloc = find_allocation(setup, snapshot->address);
        for (uint32_t j = 0;
             alloc && alloc->address == snapshot->address && j < snapshot->use_count; j++)
            g_ptr_array_add(alloc->pieces, (gpointer)snapshot_use(model->trace, snapshot, j));
    }
    for (uint32_t i = 0; i < op->operand_count; i++) {
        const struct buffer *buffer = model_buffer(model, model_operand(model, op, i)->buffer);
        struct allocation *alloc = find_allocation(setup, buffer->address);
        if (alloc)
            alloc->buffer = buffer;
    }
}

/* Fills the pieces that were not captured with copies of captured ones, so that any indexes that
 * the buffer holds stay valid. */
static CUresult fill_gaps(const struct gpu *gpu, const struct allocation *alloc,
                          const bool *is_kept, uint64_t count)
{
    uint64_t source = 0;
    while (source < count && !is_kept[source])
        source++;
    for (uint64_t i = 0, from = source; source < count && i < count; i++) {
        if (is_kept[i]) {
            source = from = i && is_kept[i - 1] ? source : i;
            continue;
        }
        uint64_t bytes =
            MIN(TRACE_PIECE_BYTES, alloc->size_bytes - MAX(i, from) * TRACE_PIECE_BYTES);
        TRY(gpu->copy(alloc->original + i * TRACE_PIECE_BYTES,
                      alloc->original + from * TRACE_PIECE_BYTES, bytes));
        from = from + 1 < count && is_kept[from + 1] ? from + 1 : source;
    }
    return CUDA_SUCCESS;
}

static CUresult fill(const struct launch_setup *setup, struct allocation *alloc)
{
    uint64_t count = (alloc->size_bytes + TRACE_PIECE_BYTES - 1) / TRACE_PIECE_BYTES;
    g_autofree bool *is_kept = g_new0(bool, count);
    g_autofree uint8_t *piece = g_malloc(TRACE_PIECE_BYTES);
    TRY(setup->gpu->alloc(&alloc->original, alloc->size_bytes));
    for (guint i = 0; i < alloc->pieces->len; i++) {
        const struct trace_piece_use *use = alloc->pieces->pdata[i];
        size_t size = trace_unpack_piece(setup->model->trace, use->name, piece);
        if (!size || use->offset + size > alloc->size_bytes)
            return CUDA_ERROR_INVALID_VALUE;
        TRY(setup->gpu->upload(alloc->original + use->offset, piece, size));
        is_kept[use->offset / TRACE_PIECE_BYTES] = true;
    }
    return fill_gaps(setup->gpu, alloc, is_kept, count);
}

CUresult setup_load(struct launch_setup *setup, const char *name)
{
    const struct gpu *gpu = setup->gpu;
    g_autofree uint8_t *image = snapshot_unpack_image(setup->model->trace, setup->capture);
    TRY(gpu->load_module(&setup->module, image));
    TRY(gpu->find_kernel(&setup->kernel, setup->module, name));
    if (setup->capture->shared_bytes > USUAL_SHARED_BYTES)
        TRY(gpu->set_kernel_attribute(setup->kernel,
                                      CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                                      (int)setup->capture->shared_bytes));
    for (size_t i = 0; i < G_N_ELEMENTS(setup->events); i++)
        TRY(gpu->create_event(&setup->events[i], 0));
    FOR_EACH(struct allocation, alloc, setup->allocs)
        TRY(fill(setup, alloc));
    return CUDA_SUCCESS;
}

void setup_clear(struct launch_setup *setup)
{
    FOR_EACH(struct allocation, alloc, setup->allocs) {
        for (enum mode mode = 0; mode <= MODE_DEVICE; mode++)
            if (alloc->blocks[mode].gpu)
                mode_ops[mode]->release(setup->gpu, alloc->blocks[mode]);
        if (alloc->original)
            setup->gpu->free(alloc->original);
        g_ptr_array_unref(alloc->pieces);
    }
    for (size_t i = 0; i < G_N_ELEMENTS(setup->events); i++)
        if (setup->events[i])
            setup->gpu->destroy_event(setup->events[i]);
    if (setup->module)
        setup->gpu->unload_module(setup->module);
    g_array_unref(setup->allocs);
}

CUresult setup_reset(struct launch_setup *setup)
{
    const struct gpu *gpu = setup->gpu;
    FOR_EACH(struct allocation, alloc, setup->allocs) {
        struct block *block = &alloc->blocks[alloc->mode];
        if (!block->gpu)
            TRY(mode_ops[alloc->mode]->allocate(gpu, alloc->size_bytes, block));
        TRY(gpu->copy(block->gpu, alloc->original, alloc->size_bytes));
        if (alloc->mode == MODE_MANAGED && gpu->has_concurrent_managed)
            TRY(gpu->prefetch(block->gpu, alloc->size_bytes, CU_DEVICE_CPU, NULL));
    }
    return gpu->sync_device();
}

/* Copies a recorded parameter, and points each address in it at this process's allocation. */
static uint8_t *redirect(const struct launch_setup *setup, struct cursor recorded, size_t *size)
{
    *size = (size_t)(recorded.end - recorded.at);
    uint8_t *bytes = copy_of(recorded.at, *size);
    for (size_t at = 0; at + sizeof(uint64_t) <= *size; at += sizeof(uint64_t)) {
        uint64_t word;
        memcpy(&word, bytes + at, sizeof(word));
        const struct allocation *alloc = find_allocation(setup, word);
        alloc =
            alloc ? alloc : find_allocation(setup, word - 1); /* an end pointer lies just past */
        if (!alloc)
            continue;
        word += alloc->blocks[alloc->mode].gpu - alloc->address;
        memcpy(bytes + at, &word, sizeof(word));
    }
    return bytes;
}

static CUresult launch_captured(const struct launch_setup *setup, void **parameters,
                                size_t packed_bytes)
{
    const struct trace_capture *capture = setup->capture;
    const uint32_t *grid = capture->grid, *block = capture->block;
    void *extra[] = {CU_LAUNCH_PARAM_BUFFER_POINTER, parameters[0], CU_LAUNCH_PARAM_BUFFER_SIZE,
                     &packed_bytes, CU_LAUNCH_PARAM_END};
    if (capture->is_cooperative)
        return setup->gpu->launch_together(setup->kernel, grid[0], grid[1], grid[2], block[0],
                                           block[1], block[2], capture->shared_bytes, NULL,
                                           parameters);
    return setup->gpu->launch(setup->kernel, grid[0], grid[1], grid[2], block[0], block[1],
                              block[2], capture->shared_bytes, NULL,
                              capture->is_packed ? NULL : parameters,
                              capture->is_packed ? extra : NULL);
}

static CUresult launch_stand_in(const struct gpu *gpu, uint64_t block_ns)
{
    return gpu->launch(gpu->stand_in, 1, 1, 1, STAND_IN_BLOCK_THREADS, 1, 1, 0, NULL,
                       (void *[]){&(struct stand_in_arguments){.block_ns = block_ns}}, NULL);
}

/* A first kernel keeps the GPU busy until everything is queued, so that the time between the events
 * excludes the CPU's time in the calls. */
CUresult setup_time_launch(struct launch_setup *setup, bool is_empty, double *ns)
{
    const struct gpu *gpu = setup->gpu;
    g_autoptr(GPtrArray) parameters = g_ptr_array_new_with_free_func(g_free);
    size_t size = 0;
    float ms = 0;
    const struct cursor *recorded =
        AT(setup->model->trace->deep->parameters, struct cursor, setup->capture->first_parameter);
    for (uint32_t i = 0; i < setup->capture->parameter_count; i++)
        g_ptr_array_add(parameters, redirect(setup, recorded[i], &size));
    g_ptr_array_add(parameters, NULL);
    TRY(launch_stand_in(gpu, LEAD_NS));
    TRY(gpu->record_event(setup->events[0], NULL));
    TRY(is_empty ? launch_stand_in(gpu, 0) : launch_captured(setup, parameters->pdata, size));
    TRY(gpu->record_event(setup->events[1], NULL));
    TRY(gpu->sync_device());
    TRY(gpu->time_events(&ms, setup->events[0], setup->events[1]));
    *ns = 1e6 * ms;
    return CUDA_SUCCESS;
}

bool setup_was_written(const struct launch_setup *setup, const struct allocation *alloc,
                       uint64_t start, uint64_t end)
{
    g_autofree uint8_t *piece = g_malloc(TRACE_PIECE_BYTES);
    for (guint i = 0; i < alloc->pieces->len; i++) {
        const struct trace_piece_use *use = alloc->pieces->pdata[i];
        if (use->offset >= end || use->offset + TRACE_PIECE_BYTES <= start)
            continue;
        size_t size = trace_unpack_piece(setup->model->trace, use->name, piece);
        uint64_t first = MAX(start, use->offset);
        if (memcmp(piece + (first - use->offset), alloc->blocks[MODE_MAPPED].cpu + first,
                   excess(MIN(end, use->offset + size), first)) != 0)
            return true;
    }
    return false;
}
