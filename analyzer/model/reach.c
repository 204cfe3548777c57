#include "model/reach.h"

static int by_place_descending(gconstpointer a, gconstpointer b)
{
    const struct part *x = *(struct part *const *)a, *y = *(struct part *const *)b;
    return x->buffer != y->buffer ? COMPARE(y->buffer, x->buffer) : COMPARE(y->offset, x->offset);
}

void reach_estimate(struct model *model)
{
    g_autoptr(GPtrArray) pointers = g_ptr_array_new();
    FOR_EACH(struct op, op, model->ops)
        for (uint32_t i = 0; op->shape->op == TRACE_OP_LAUNCH && i < op->part_count; i++)
            g_ptr_array_add(pointers, AT(model->parts, struct part, op->first_part + i));
    g_ptr_array_sort(pointers, by_place_descending);
    uint64_t end = 0;
    for (guint i = 0; i < pointers->len; i++) {
        struct part *part = pointers->pdata[i];
        const struct part *next = i ? pointers->pdata[i - 1] : NULL;
        if (!next || next->buffer != part->buffer)
            end = model_buffer(model, part->buffer)->size_bytes;
        else if (next->offset != part->offset)
            end = next->offset;
        part->span_bytes = excess(end, part->offset);
    }
}
