/* The steps of a summary, a file each. They add a part of the trace to their rows, and then sort.
 */
#pragma once

#include "summary/summary.h"

/* How each step finds its rows again. */
struct grouping {
    GHashTable *exposed, *buffers, *transfers, *blocked_sites, *kernels, *pagings, *calls, *phases;
    GHashTable *threads;
    GArray *open_phases;
    uint64_t reached_ns; /* by any call */
};

struct open_phase {
    uint64_t id, start_ns;
    uint32_t thread, row; /* the thread is NONE for a range of the whole process */
};

/* For each item, the row that it was last added to, or NONE; this spares look-ups. */
static inline uint32_t *summary_new_shortcuts(const GArray *items)
{
    return memset(g_new(uint32_t, items->len + 1), 0xff, items->len * sizeof(uint32_t));
}

void totals_count_work(struct totals *totals, const struct trace_work_shape *work);
void totals_count_call(struct totals *totals, const struct model *model, const struct op *op);

void summarize_totals(struct summary *summary);
void summarize_overlap(struct summary *summary);
void summarize_exposed(struct summary *summary);
void summarize_transfers(struct summary *summary);
void summarize_blocked(struct summary *summary);
void summarize_paging(struct summary *summary);
void summarize_calls(struct summary *summary);
void summarize_phases(struct summary *summary);

/* Returns the row of each of the model's buffers, which the kernels' rows refer to. */
uint32_t *summarize_buffers(struct summary *summary);
void summarize_kernels(struct summary *summary, const uint32_t *buffer_rows);

void finish_exposed(struct summary *summary);
void finish_transfers(struct summary *summary);
void finish_blocked(struct summary *summary);
void finish_paging(struct summary *summary);
void finish_calls(struct summary *summary);
void finish_phases(struct summary *summary);

/* Returns where each row has gone, or NONE. */
uint32_t *finish_buffers(struct summary *summary);
void finish_kernels(struct summary *summary, const uint32_t *buffer_rows);
void finish_sites(struct summary *summary);
