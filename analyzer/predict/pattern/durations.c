/* Corrects recorded durations: of each call's GPU work, and of the CPU's work before it. */
#include "model/engines.h"
#include "predict/pattern/passes.h"

struct cpu_faults *pattern_cpu_faults(const struct model *model, const uint32_t *buffer_of)
{
    struct cpu_faults *faults = g_new0(struct cpu_faults, model->trace->calls->len);
    FOR_EACH(struct fault_burst, burst, model->fault_bursts) {
        if (burst->on_gpu || burst->call == NONE)
            continue;
        faults[burst->call].counting_ns += burst->fault_groups * model->counting_ns;
        faults[burst->call].waited_ns += buffer_of[burst->buffer] == NONE ? 0 : burst->waited_ns;
    }
    return faults;
}

uint64_t *pattern_gpu_faults_ns(const struct pattern *pattern)
{
    const struct model *model = pattern->model;
    uint64_t *faults_ns = g_new0(uint64_t, model->trace->calls->len);
    FOR_EACH(struct fault_burst, burst, model->fault_bursts)
        if (model->touches && burst->on_gpu && burst->call != NONE &&
            !measured_kernel_of(pattern->request.measured, burst->call))
            faults_ns[burst->call] += burst->time.end_ns - burst->time.start_ns;
    return faults_ns;
}

uint64_t *pattern_gpu_work_ns(const struct pattern *pattern, const uint64_t *faults_ns)
{
    const struct model *model = pattern->model;
    uint64_t *work_ns = g_new(uint64_t, model->trace->calls->len);
    g_autofree uint64_t *last_at_site_ns = g_new0(uint64_t, model->sites->len);
    g_autofree uint64_t *released_ns = engines_find_releases(model);
    for (uint32_t i = 0; i < model->trace->calls->len; i++) {
        struct interval time = trace_call_gpu_time(model->trace, model_call(model, i));
        uint64_t *last_ns = &last_at_site_ns[model_op(model, i)->site];
        if (time.end_ns) /* untimed work takes its site's previous duration */
            *last_ns = time.end_ns - MAX(time.start_ns, released_ns[i]);
        work_ns[i] = excess(*last_ns, faults_ns[i]);
    }
    return work_ns;
}
