/* Finds what the recording shows of how each pageable buffer got its pages. */
#include "predict/pattern/passes.h"

/* Where no profile says better: a huge page's fault, which clears memory at 10 GB/s. */
#define QUICK_FIRST_TOUCH_NS_PER_BYTE 0.1
#define QUICK_FIRST_TOUCH_SHARE 0.33 /* of the profile's time */

/* A buffer in huge pages has some small ones at its ends, and takes a fault for each. */
#define HUGE_FAULT_BYTES (16 * PAGE_BYTES)

double pattern_least_first_touch_ns(const struct pattern *pattern, uint64_t bytes)
{
    const struct profile *profile = pattern->request.profile;
    if (!profile || profile->modes[MODE_PAGEABLE].unavailable)
        return QUICK_FIRST_TOUCH_NS_PER_BYTE * (double)bytes;
    return QUICK_FIRST_TOUCH_SHARE *
           profile_ns(profile, MODE_PAGEABLE, TASK_FIRST_TOUCH, (double)bytes);
}

static bool is_plain_pageable(const struct pattern_buffer *buffer)
{
    return buffer->mode == MODE_PAGEABLE && buffer->shared_as == NO_MODE;
}

/* A first write that its gap has no time for was made before the run began. Memory that is not
 * heap, such as a file that another process fills, counts as having its pages too. */
static void judge_first_writes(const struct pattern *pattern, const struct step *step)
{
    double room_ns = (double)step->gap_ns;
    for (uint32_t i = 0; i < step->access_count; i++) {
        const struct access *access = step_access(pattern, step, i);
        struct pattern_buffer *host = pattern_buffer(pattern, access->host.buffer);
        if (!access->writes || !access->is_certain || !is_plain_pageable(host))
            continue;
        double ns = pattern_least_first_touch_ns(pattern, access->host.size_bytes);
        host->is_prefilled |=
            (ns > room_ns || host->keeps_mode) && access->host.size_bytes > STAGED_BYTES;
        room_ns -= ns > room_ns ? 0 : ns;
    }
}

/* A slow copy's page faults are recorded. A download that took none found its pages in place. */
static void judge_first_download(const struct pattern *pattern, const struct step *step)
{
    const struct model *model = pattern->model;
    struct pattern_buffer *host = pattern_buffer(pattern, step->host.buffer);
    if (!is_plain_pageable(host) || step->size_bytes < HUGE_PAGE_BYTES ||
        !trace_find_placement(model->trace, model_call(model, step->call)))
        return;
    uint64_t faults = count_new_page_faults(model, step->call, step->size_bytes);
    host->is_prefilled |= !faults;
    host->has_huge_pages = faults && faults < step->size_bytes / HUGE_FAULT_BYTES;
}

void pattern_find_first_touches(struct pattern *pattern)
{
    g_autofree bool *is_copied = g_new0(bool, pattern->buffers->len);
    FOR_EACH(struct step, step, pattern->steps) {
        judge_first_writes(pattern, step);
        if (step->kind == STEP_DOWNLOAD && !is_copied[step->host.buffer])
            judge_first_download(pattern, step);
        if (step_is_copy(step))
            is_copied[step->host.buffer] = true;
    }
}
