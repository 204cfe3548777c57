#include "findings/findings.h"

static void (*const checks[])(const struct model *, GArray *) = {
    find_pageable_async_copies,
};

static int by_cost(gconstpointer a, gconstpointer b)
{
    const struct finding *x = a, *y = b;
    return COMPARE(y->blocked_ns, x->blocked_ns);
}

GArray *findings_find(const struct model *model)
{
    GArray *findings = ARRAY_OF(struct finding);
    for (size_t i = 0; i < G_N_ELEMENTS(checks); i++)
        checks[i](model, findings);
    g_array_sort(findings, by_cost);
    guint kept = 0;
    FOR_EACH(struct finding, finding, findings)
        kept += model_is_notable(model, finding->blocked_ns);
    return g_array_set_size(findings, kept);
}
