/* Counts calls by name, and the threads that made them. */
#include "summary/parts.h"

static int by_time(gconstpointer a, gconstpointer b)
{
    const struct call_row *x = a, *y = b;
    return COMPARE(y->total_ns, x->total_ns);
}

void summarize_calls(struct summary *summary)
{
    const struct model *model = summary->model;
    g_autoptr(GHashTable) index = index_new();
    g_autoptr(GHashTable) threads = g_hash_table_new(NULL, NULL);
    FOR_EACH(struct op, op, model->ops)
        g_hash_table_add(threads, GUINT_TO_POINTER(op->shape->thread));
    for (uint32_t i = 0; i < model->trace->calls->len; i++) {
        const struct op *op = model_op(model, i);
        struct call_row fresh = {.name = model_site(model, op->site)->call};
        struct call_row *row =
            index_item(index, (struct key){(uintptr_t)fresh.name, 0, 0}, summary->calls, &fresh);
        row->count++;
        row->failed += op->shape->result && op->shape->result != TRACE_RESULT_NOT_READY;
        row->captured += !!(op->shape->flags & TRACE_CALL_CAPTURED);
        row->total_ns += model_call(model, i)->end_ns - model_call(model, i)->start_ns;
    }
    summary->thread_count = g_hash_table_size(threads);
    g_array_sort(summary->calls, by_time);
}
