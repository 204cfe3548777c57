#include "replay/estimate.h"

#include <math.h>
#include <stdlib.h>

#define MIN_SCATTER 0.02 /* a few runs in one process agree better than the program's own will */

struct estimates *estimates_new(const struct pattern *pattern)
{
    struct estimates *estimates = g_new0(struct estimates, 1);
    estimates->pattern = pattern;
    estimates->current = &estimates->modes[pattern->is_mixed ? MODE_NONE : pattern->recorded_mode];
    estimates->notes = g_ptr_array_new_with_free_func(g_free);
    return estimates;
}

void estimates_free(struct estimates *estimates)
{
    if (!estimates)
        return;
    for (size_t i = 0; i < G_N_ELEMENTS(estimates->modes); i++) {
        g_free(estimates->modes[i].unavailable);
        g_free(estimates->modes[i].scaled_why);
    }
    g_ptr_array_unref(estimates->notes);
    g_free(estimates->gpu_name);
    g_free(estimates);
}

static int by_value(const void *a, const void *b)
{
    return COMPARE(*(const double *)a, *(const double *)b);
}

static double median(double *values, uint32_t count)
{
    qsort(values, count, sizeof(*values), by_value);
    return (values[count / 2] + values[(count - 1) / 2]) / 2;
}

void estimate_from_samples(struct estimate *estimate, double *samples_ns, uint32_t count)
{
    g_autofree double *deviations = g_new(double, count);
    double middle_ns = median(samples_ns, count);
    for (uint32_t i = 0; i < count; i++)
        deviations[i] = fabs(samples_ns[i] - middle_ns);
    double scatter_ns = MAX(2 * median(deviations, count), MIN_SCATTER * middle_ns);
    estimate->runs = count;
    estimate->predicted_ns = middle_ns;
    estimate->low_ns = MAX(middle_ns - scatter_ns, MIN(samples_ns[0], middle_ns / 2));
    estimate->high_ns = middle_ns + scatter_ns;
}
