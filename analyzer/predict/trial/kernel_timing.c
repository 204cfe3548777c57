/* Times one captured kernel on device, mapped and managed memory, and finds what it touches. */
#include <fcntl.h>
#include <unistd.h>

#include "machine/gpu/memory_budgets.h"
#include "predict/trial/internal.h"
#include "predict/trial/launch_setup.h"
#include "util/clock.h"
#include "util/stats.h"

#define MAX_LAUNCHES 7
#define REPEAT_BUDGET_NS 30000000 /* for one placement, after which it is not timed again */
#define MAX_BYTES (2 * GIB)
#define PAGE_PRESENT (1ull << 63)

struct kernel_timing {
    struct launch_setup setup;
    const struct op *op;
    struct measured_kernel *kernel;
    guint movable_count; /* of the allocations that a mode may move */
    double empty_ns;
};

static bool may_move(const struct allocation *alloc)
{
    return alloc->buffer && buffer_may_move(alloc->buffer);
}

/* Puts `only` in the mode, or if NULL all that may move. The rest go to device memory. */
static void place(const struct kernel_timing *timing, const struct allocation *only, enum mode mode)
{
    FOR_EACH(struct allocation, alloc, timing->setup.allocs)
        alloc->mode = (only ? alloc == only : may_move(alloc)) ? mode : MODE_DEVICE;
}

static CUresult time_launches(struct kernel_timing *timing, bool is_empty, double *ns)
{
    double samples_ns[MAX_LAUNCHES];
    size_t count = 0;
    for (uint64_t deadline_ns = clock_now_ns() + REPEAT_BUDGET_NS;
         count < MAX_LAUNCHES && (!count || clock_now_ns() < deadline_ns); count++) {
        TRY(is_empty ? CUDA_SUCCESS : setup_reset(&timing->setup));
        TRY(setup_time_launch(&timing->setup, is_empty, &samples_ns[count]));
    }
    *ns = stats_quantile(samples_ns, count, 0.5);
    *ns = is_empty ? *ns : MAX(*ns - timing->empty_ns, 0) + EMPTY_KERNEL_NS;
    return CUDA_SUCCESS;
}

static const struct operand *operand_at(const struct kernel_timing *timing, uint32_t i)
{
    return model_operand(timing->setup.model, timing->op, i);
}

static bool points_into(const struct kernel_timing *timing, uint32_t operand,
                        const struct allocation *alloc)
{
    return model_buffer(timing->setup.model, operand_at(timing, operand)->buffer) == alloc->buffer;
}

/* The offset of the launch's next pointer into the same buffer, or else the buffer's end. */
static uint64_t end_of_extent(const struct kernel_timing *timing, const struct operand *operand,
                              const struct allocation *alloc)
{
    uint64_t end = alloc->buffer->size_bytes;
    for (uint32_t i = 0; i < timing->op->operand_count; i++)
        if (points_into(timing, i, alloc) && operand_at(timing, i)->offset > operand->offset)
            end = MIN(end, operand_at(timing, i)->offset);
    return end;
}

/* A write counts for the nearest pointer before it, or else for the buffer's first pointer. */
static bool writes_through(const struct kernel_timing *timing, const struct operand *operand,
                           const struct allocation *alloc)
{
    uint64_t base = alloc->buffer->address - alloc->address;
    bool is_first = true;
    for (uint32_t i = 0; i < timing->op->operand_count; i++)
        is_first &=
            !points_into(timing, i, alloc) || operand_at(timing, i)->offset >= operand->offset;
    return setup_was_written(&timing->setup, alloc, is_first ? 0 : base + operand->offset,
                             base + end_of_extent(timing, operand, alloc));
}

/* Several pointers into one buffer share what mapping it costs. */
static void note_mapped(struct kernel_timing *timing, const struct allocation *alloc, double ns)
{
    double pointers = 0;
    for (uint32_t i = 0; i < timing->op->operand_count; i++)
        pointers += points_into(timing, i, alloc);
    for (uint32_t i = 0; i < timing->op->operand_count; i++) {
        if (!points_into(timing, i, alloc))
            continue;
        timing->kernel->pointers[i].mapped_ns = MAX(ns - timing->kernel->device_ns, 0) / pointers;
        timing->kernel->pointers[i].writes = writes_through(timing, operand_at(timing, i), alloc);
    }
}

static CUresult try_mapped(struct kernel_timing *timing)
{
    place(timing, NULL, MODE_MAPPED);
    TRY(setup_reset(&timing->setup));
    TRY(time_launches(timing, false, &timing->kernel->all_mapped_ns));
    FOR_EACH(struct allocation, alloc, timing->setup.allocs) {
        double ns = timing->kernel->all_mapped_ns;
        if (!may_move(alloc))
            continue;
        place(timing, alloc, MODE_MAPPED);
        TRY(timing->movable_count > 1 ? time_launches(timing, false, &ns) : CUDA_SUCCESS);
        note_mapped(timing, alloc, ns);
    }
    return CUDA_SUCCESS;
}

/* The pagemap entry of each page of the allocation's managed copy, or NULL if it cannot be read. */
static uint64_t *read_pages(const struct allocation *alloc, uint64_t page_bytes)
{
    size_t size = (alloc->size_bytes / page_bytes + 1) * sizeof(uint64_t);
    g_autofree uint64_t *entries = g_malloc(size);
    int fd = open("/proc/self/pagemap", O_RDONLY | O_CLOEXEC);
    off_t offset = (off_t)(alloc->blocks[MODE_MANAGED].gpu / page_bytes * sizeof(uint64_t));
    bool is_read = pread(fd, entries, size, offset) == (ssize_t)size;
    if (fd >= 0)
        close(fd);
    return is_read ? g_steal_pointer(&entries) : NULL;
}

/* A page that the kernel touched has left the CPU, and so have those that the driver sent along. */
static void note_footprint(struct kernel_timing *timing, const struct allocation *alloc,
                           const uint64_t *before, uint64_t page_bytes)
{
    g_autofree uint64_t *after = read_pages(alloc, page_bytes);
    for (uint32_t i = 0; before && after && i < timing->op->operand_count; i++) {
        const struct operand *operand = operand_at(timing, i);
        if (!points_into(timing, i, alloc))
            continue;
        uint64_t base = alloc->buffer->address - alloc->address, start = base + operand->offset,
                 touched = 0, reached = start;
        uint64_t end = MIN(base + end_of_extent(timing, operand, alloc), alloc->size_bytes),
                 seen = 0;
        for (uint64_t page = start / page_bytes; page * page_bytes < end; page++) {
            bool has_left = before[page] & PAGE_PRESENT && !(after[page] & PAGE_PRESENT);
            seen += before[page] & PAGE_PRESENT ? page_bytes : 0;
            touched += has_left ? page_bytes : 0;
            reached = has_left ? MIN((page + 1) * page_bytes, end) : reached;
        }
        if (!touched || 2 * seen < excess(end, start))
            continue;
        timing->kernel->pointers[i].extent_bytes = (double)(reached - start);
        timing->kernel->pointers[i].touched_bytes = (double)MIN(touched, reached - start);
    }
}

static CUresult try_managed(struct kernel_timing *timing, double *faulting_ns)
{
    uint64_t page_bytes = (uint64_t)sysconf(_SC_PAGESIZE);
    g_autoptr(GPtrArray) before = g_ptr_array_new_with_free_func(g_free);
    place(timing, NULL, MODE_MANAGED);
    TRY(setup_reset(&timing->setup));
    FOR_EACH(struct allocation, alloc, timing->setup.allocs)
        g_ptr_array_add(before, may_move(alloc) ? read_pages(alloc, page_bytes) : NULL);
    TRY(setup_time_launch(&timing->setup, false, faulting_ns));
    for (guint i = 0; i < before->len; i++)
        if (before->pdata[i])
            note_footprint(timing, AT(timing->setup.allocs, struct allocation, i), before->pdata[i],
                           page_bytes);
    return CUDA_SUCCESS;
}

/* Times the kernel as recorded: mapped buffers stay mapped, and managed ones are on the device. */
static CUresult try_as_recorded(struct kernel_timing *timing, bool *has_managed)
{
    guint mapped = 0;
    FOR_EACH(struct allocation, alloc, timing->setup.allocs) {
        enum mode mode = alloc->buffer ? alloc->buffer->mode : MODE_DEVICE;
        alloc->mode = mode == MODE_MAPPED ? mode : MODE_DEVICE;
        *has_managed |= mode_has(mode, MIGRATES);
        mapped += mode == MODE_MAPPED;
    }
    timing->kernel->matching_ns =
        mapped ? timing->kernel->all_mapped_ns : timing->kernel->device_ns;
    return mapped && mapped < timing->movable_count
               ? time_launches(timing, false, &timing->kernel->matching_ns)
               : CUDA_SUCCESS;
}

static CUresult try_all(struct kernel_timing *timing, bool fits_managed, double *faulting_ns)
{
    bool has_managed = false;
    place(timing, NULL, MODE_DEVICE);
    TRY(time_launches(timing, true, &timing->empty_ns));
    TRY(setup_reset(&timing->setup));
    TRY(setup_time_launch(&timing->setup, false, &timing->kernel->device_ns)); /* a warm-up */
    TRY(time_launches(timing, false, &timing->kernel->device_ns));
    TRY(try_mapped(timing));
    TRY(try_as_recorded(timing, &has_managed));
    TRY(fits_managed ? try_managed(timing, faulting_ns) : CUDA_SUCCESS);
    *faulting_ns = has_managed ? *faulting_ns : 0;
    return CUDA_SUCCESS;
}

bool time_kernel(const struct gpu *gpu, const struct model *model, uint64_t max_managed_bytes,
                 struct trial *trial, struct measured_kernel *kernel)
{
    struct kernel_timing timing = {.op = model_op(model, kernel->call), .kernel = kernel};
    struct memory_budgets budgets = memory_budgets_find(gpu, max_managed_bytes);
    uint64_t all_bytes = 0, movable_bytes = 0;
    CUresult result = CUDA_SUCCESS;
    setup_init(&timing.setup, gpu, model, trial->capture, kernel->call);
    FOR_EACH(struct allocation, alloc, timing.setup.allocs) {
        all_bytes += MIN(alloc->size_bytes, MAX_BYTES + 1);
        timing.movable_count += may_move(alloc);
        movable_bytes += may_move(alloc) ? MIN(alloc->size_bytes, MAX_BYTES) : 0;
    }
    for (size_t i = 0; i < MEASURED_MAX_POINTERS; i++)
        kernel->pointers[i].extent_bytes = -1;
    bool fits_managed =
        !mode_why_unavailable(gpu, MODE_MANAGED) && movable_bytes <= budgets.bytes[BUDGET_MANAGED];
    if (all_bytes > MIN(MAX_BYTES, budgets.bytes[BUDGET_DEVICE] / 3) ||
        movable_bytes > budgets.bytes[BUDGET_PINNED])
        kernel->reject_reason = "its buffers are too large to try it";
    else if ((result = setup_load(&timing.setup, timing.op->shape->kernel)) != CUDA_SUCCESS)
        kernel->reject_reason = "its code or data could not be loaded";
    else if ((result = try_all(&timing, fits_managed, &trial->faulting_ns)) != CUDA_SUCCESS)
        kernel->reject_reason =
            "it failed in a trial, as one that uses textures or device globals may";
    setup_clear(&timing.setup);
    return result == CUDA_SUCCESS;
}
