#include "summary/activity.h"

enum activity_kind activity_kind_of(const struct trace *trace, const struct trace_work *work)
{
    const struct trace_work_shape *shape = trace_work_shape(trace, work);
    if (work->end_ns && shape->kind == TRACE_WORK_KERNEL)
        return ACTIVITY_KERNEL;
    if (work->end_ns && direction_crosses_bus(direction_between(shape->to, shape->from)))
        return ACTIVITY_COPY;
    return ACTIVITY_KIND_COUNT;
}

static int by_start(gconstpointer a, gconstpointer b)
{
    const struct stretch *x = a, *y = b;
    return COMPARE(x->time.start_ns, y->time.start_ns);
}

static void unite(GArray *stretches)
{
    g_array_sort(stretches, by_start);
    struct stretch *first = AT(stretches, struct stretch, 0), *last = first;
    FOR_EACH(struct stretch, next, stretches) {
        if (next->time.start_ns <= last->time.end_ns) {
            last->time.end_ns = MAX(last->time.end_ns, next->time.end_ns);
            continue;
        }
        last[1] =
            (struct stretch){next->time, last->before_ns + last->time.end_ns - last->time.start_ns};
        last++;
    }
    g_array_set_size(stretches, (guint)(last - first) + 1);
}

struct activity *activity_new(const struct trace *trace)
{
    struct activity *activity = g_new0(struct activity, 1);
    FOR_EACH(struct trace_work, work, trace->works) {
        enum activity_kind kind = activity_kind_of(trace, work);
        if (kind == ACTIVITY_KIND_COUNT)
            continue;
        GArray **stretches = &activity->stretches[trace_work_shape(trace, work)->device][kind];
        if (!*stretches)
            *stretches = ARRAY_OF(struct stretch);
        array_add(*stretches, &(struct stretch){{work->start_ns, work->end_ns}, 0});
    }
    for (size_t device = 0; device < TRACE_MAX_DEVICES; device++)
        for (size_t kind = 0; kind < ACTIVITY_KIND_COUNT; kind++)
            if (activity->stretches[device][kind])
                unite(activity->stretches[device][kind]);
    return activity;
}

void activity_free(struct activity *activity)
{
    for (size_t device = 0; device < TRACE_MAX_DEVICES; device++)
        for (size_t kind = 0; kind < ACTIVITY_KIND_COUNT; kind++)
            if (activity->stretches[device][kind])
                g_array_unref(activity->stretches[device][kind]);
    g_free(activity);
}

static uint64_t active_before(const GArray *stretches, uint64_t time_ns)
{
    guint low = 0, high = stretches->len;
    while (low < high) { /* finds the first stretch that starts after the time */
        guint middle = low + (high - low) / 2;
        if (AT(stretches, struct stretch, middle)->time.start_ns <= time_ns)
            low = middle + 1;
        else
            high = middle;
    }
    if (!low)
        return 0;
    const struct stretch *last = AT(stretches, struct stretch, low - 1);
    return last->before_ns + MIN(time_ns, last->time.end_ns) - last->time.start_ns;
}

uint64_t activity_within(const struct activity *activity, uint32_t device, enum activity_kind kind,
                         struct interval time)
{
    const GArray *stretches = activity->stretches[device][kind];
    return stretches
               ? active_before(stretches, time.end_ns) - active_before(stretches, time.start_ns)
               : 0;
}
