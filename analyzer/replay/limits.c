#include "replay/limits.h"

#include "util/units.h"

#define RUN_BUDGET_NS 400e6 /* by step_cost_ns */
#define MIN_TIME_SCALE 1e-6

/* The number after the label in a file, or the fallback. */
static uint64_t read_number(const char *path, const char *label, uint64_t fallback)
{
    g_autofree char *text = NULL;
    const char *at = g_file_get_contents(path, &text, NULL, NULL) ? strstr(text, label) : NULL;
    if (!at)
        return fallback;
    char *end;
    uint64_t value = g_ascii_strtoull(at + strlen(label), &end, 10);
    return end == at + strlen(label) ? fallback : value;
}

/* In a container or a batch job, a control group may allow less than the machine has free. */
static uint64_t room_in_cgroups(void)
{
    g_autofree char *text = NULL;
    uint64_t room = UINT64_MAX;
    char *own =
        g_file_get_contents("/proc/self/cgroup", &text, NULL, NULL) ? strstr(text, "0::/") : NULL;
    if (!own)
        return room;
    own += strlen("0::");
    for (char *end = own + strcspn(own, "\n"); end; end = strrchr(own, '/')) {
        *end = '\0';
        g_autofree char *limit = g_strdup_printf("/sys/fs/cgroup%s/memory.max", own);
        g_autofree char *usage = g_strdup_printf("/sys/fs/cgroup%s/memory.stat", own);
        room =
            MIN(room, excess(read_number(limit, "", UINT64_MAX), read_number(usage, "anon ", 0)));
    }
    return room;
}

struct limits limits_find(const struct gpu *gpu, uint64_t max_managed_bytes)
{
    size_t gpu_free = 0, gpu_total = 0;
    gpu->memory_info(&gpu_free, &gpu_total);
    uint64_t ram_free =
        MIN(read_number("/proc/meminfo", "MemAvailable:", 0) * KIB, room_in_cgroups());
    /* On an integrated GPU, both sides of a copy come out of the same memory. */
    bool is_integrated = gpu_attribute(gpu, CU_DEVICE_ATTRIBUTE_INTEGRATED);
    return (struct limits){{[SUPPLY_RAM] = ram_free / 2,
                            [SUPPLY_PINNED] = ram_free / 2,
                            [SUPPLY_MANAGED] = MIN(max_managed_bytes, MIN(gpu_free, ram_free) / 2),
                            [SUPPLY_DEVICE] = gpu_free / 4 * (is_integrated ? 1 : 3)}};
}

/* The first supply that the layout exceeds, or SUPPLY_COUNT. */
static enum supply find_excess(const struct limits *limits, const struct layout *layout)
{
    uint64_t peaks[SUPPLY_COUNT];
    layout_peaks(layout, peaks);
    enum supply supply = 0;
    while (supply < SUPPLY_COUNT && peaks[supply] <= limits->bytes[supply])
        supply++;
    return supply;
}

double limits_fit(const struct limits *limits, struct layout layout, char **reason)
{
    static const char *const names[] = {
        [SUPPLY_RAM] = "host memory (half of the free RAM)",
        [SUPPLY_PINNED] = "pinned memory (half of the free RAM)",
        [SUPPLY_MANAGED] = "managed memory (--max-managed, and half of what is free)",
        [SUPPLY_DEVICE] = "device memory (from what the GPU has free)"};
    enum supply supply = find_excess(limits, &layout);
    if (supply == SUPPLY_COUNT)
        return layout.scale;
    *reason = g_strdup_printf("it needs more than the %s limit on %s",
                              units_bytes(limits->bytes[supply]).text, names[supply]);
    double fits = 0, exceeds = layout.scale;
    for (int halving = 0; halving < 40; halving++) {
        layout.scale = (fits + exceeds) / 2;
        *(find_excess(limits, &layout) == SUPPLY_COUNT ? &fits : &exceeds) = layout.scale;
    }
    return fits > 0 ? fits : -1;
}

double limits_fit_time(const struct pattern *pattern)
{
    double scalable_ns = 0;
    FOR_EACH(struct step, step, pattern->steps) {
        struct step call_only = step_new(step_is_copy(step) ? step->kind : STEP_PAUSE);
        scalable_ns += step_cost_ns(pattern, step) - step_cost_ns(pattern, &call_only);
    }
    return CLAMP(RUN_BUDGET_NS / MAX(scalable_ns, 1), MIN_TIME_SCALE, 1);
}
