#include "summary/parts.h"

struct summary *summary_new(const struct model *model)
{
    struct summary *summary = g_new(struct summary, 1);
    *summary = (struct summary){.model = model,
                                .overlaps = ARRAY_OF(struct overlap),
                                .exposed = ARRAY_OF(struct exposed_row),
                                .buffers = ARRAY_OF(struct buffer_row),
                                .transfers = ARRAY_OF(struct transfer_row),
                                .blocked_sites = ARRAY_OF(struct blocked_row),
                                .kernels = ARRAY_OF(struct kernel_row),
                                .sites = ARRAY_OF(struct site_row),
                                .pagings = ARRAY_OF(struct paging_row),
                                .activity = g_new0(struct activity, 1),
                                .gpu_node = NONE,
                                .far_node = NONE,
                                .phases = ARRAY_OF(struct phase_row),
                                .blocked = {.site = NONE, .is_split = true},
                                .grouping = g_new(struct grouping, 1),
                                .calls = ARRAY_OF(struct call_row)};
    *summary->grouping = (struct grouping){index_new(),
                                           index_new(),
                                           index_new(),
                                           index_new(),
                                           index_new(),
                                           index_new(),
                                           index_new(),
                                           index_new(),
                                           g_hash_table_new(NULL, NULL),
                                           ARRAY_OF(struct open_phase),
                                           0};
    return summary;
}

void summary_add_part(struct summary *summary)
{
    summarize_totals(summary);
    summarize_overlap(summary);
    summarize_exposed(summary);
    summarize_phases(summary);
    summarize_paging(summary);
    summarize_transfers(summary);
    summarize_blocked(summary);
    summarize_calls(summary);
    g_autofree uint32_t *buffer_rows = summarize_buffers(summary);
    summarize_kernels(summary, buffer_rows);
}

void summary_finish(struct summary *summary)
{
    finish_exposed(summary);
    finish_phases(summary);
    finish_paging(summary);
    finish_transfers(summary);
    finish_blocked(summary);
    finish_calls(summary);
    g_autofree uint32_t *buffer_rows = finish_buffers(summary);
    finish_kernels(summary, buffer_rows);
    finish_sites(summary);
}

static void grouping_free(struct grouping *grouping)
{
    GHashTable *tables[] = {grouping->exposed,       grouping->buffers, grouping->transfers,
                            grouping->blocked_sites, grouping->kernels, grouping->pagings,
                            grouping->calls,         grouping->phases,  grouping->threads};
    for (size_t i = 0; i < G_N_ELEMENTS(tables); i++)
        g_hash_table_unref(tables[i]);
    g_array_unref(grouping->open_phases);
    g_free(grouping);
}

void summary_free(struct summary *summary)
{
    FOR_EACH(struct kernel_row, row, summary->kernels) {
        g_free(row->name);
        g_free(row->short_name);
        g_array_unref(row->buffer_rows);
    }
    FOR_EACH(struct site_row, row, summary->sites)
        g_free(row->what);
    GArray *arrays[] = {summary->sites,   summary->overlaps,  summary->exposed,
                        summary->buffers, summary->transfers, summary->blocked_sites,
                        summary->kernels, summary->pagings,   summary->calls,
                        summary->phases};
    for (size_t i = 0; i < G_N_ELEMENTS(arrays); i++)
        g_array_unref(arrays[i]);
    grouping_free(summary->grouping);
    activity_free(summary->activity);
    g_free(summary);
}
