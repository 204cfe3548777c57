/* Measures, from GPU timestamps, how much of the copies' time kernels were running too. */
#include "summary/parts.h"

static struct overlap measure_gpu(const struct activity *activity, uint32_t device)
{
    const struct interval always = {0, UINT64_MAX};
    const GArray *copies = activity->stretches[device][ACTIVITY_COPY];
    struct overlap gpu = {.device = device,
                          .copy_ns = activity_within(activity, device, ACTIVITY_COPY, always),
                          .kernel_ns = activity_within(activity, device, ACTIVITY_KERNEL, always)};
    gpu.possible_ns = MIN(gpu.copy_ns, gpu.kernel_ns);
    for (guint i = 0; copies && i < copies->len; i++)
        gpu.overlapped_ns +=
            activity_within(activity, device, ACTIVITY_KERNEL, AT(copies, struct stretch, i)->time);
    return gpu;
}

void summarize_overlap(struct summary *summary, const struct activity *activity)
{
    for (uint32_t device = 0; device < TRACE_MAX_DEVICES; device++) {
        struct overlap gpu = measure_gpu(activity, device);
        if (!gpu.copy_ns && !gpu.kernel_ns)
            continue;
        array_add(summary->overlaps, &gpu);
        overlap_add(&summary->overlap, &gpu);
    }
}
