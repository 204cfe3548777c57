/* Adds up managed memory's faults and migrations by the site of the buffers' allocation. */
#include "summary/parts.h"

static int by_time(gconstpointer a, gconstpointer b)
{
    const struct paging_row *x = a, *y = b;
    return COMPARE(y->sides[0].time_ns + y->sides[1].time_ns,
                   x->sides[0].time_ns + x->sides[1].time_ns);
}

void summarize_paging(struct summary *summary)
{
    const struct model *model = summary->model;
    GHashTable *index = summary->grouping->pagings;
    FOR_EACH(struct episode, episode, model->episodes) {
        struct paging_row fresh = {.site = model_buffer(model, episode->buffer)->site};
        struct paging_row *row =
            index_item(index, (struct key){fresh.site, 0, 0}, summary->pagings, &fresh);
        struct paging_side *side = &row->sides[episode->on_gpu];
        side->faults += episode->faults;
        side->migrated_bytes += episode->migrated_bytes;
        side->prefetched_bytes += episode->prefetched_bytes;
        if (episode->call != NONE)
            side->time_ns += episode->time.end_ns - episode->time.start_ns;
    }
}

void finish_paging(struct summary *summary)
{
    g_array_sort(summary->pagings, by_time);
}
