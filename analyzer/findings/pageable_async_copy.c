/* An asynchronous copy that held its thread, because the host memory is pageable. */
#include "findings/findings.h"

/* The driver stages smaller copies at once, and pinning them gains nothing. */
#define MIN_BYTES (64 * KIB)

static uint64_t bytes_crossing_bus(const struct model *model, const struct op *op)
{
    uint64_t bytes = 0;
    for (uint32_t i = 0; i < op->part_count; i += 2) {
        const struct part *pair = model_part(model, op, i);
        bytes += direction_crosses_bus(model_direction(model, pair)) ? pair->size_bytes : 0;
    }
    return bytes;
}

void find_pageable_async_copies(const struct model *model, GArray *findings)
{
    g_autoptr(GHashTable) index = index_new();
    for (uint32_t i = 0; i < model->trace->calls->len; i++) {
        const struct op *op = model_op(model, i);
        if (!op_ran(op) || model_hold(model, op) != HOLD_PAGEABLE_COPY ||
            bytes_crossing_bus(model, op) <= MIN_BYTES)
            continue;
        struct finding fresh = {.id = "pageable-async-copy",
                                .site = op->site,
                                .evidence =
                                    "blocks the thread, because its host memory is pageable",
                                .change = "page-lock the buffer; memspy replay tells which way"};
        struct finding *finding = index_item(index, (struct key){op->site, 0, 0}, findings, &fresh);
        finding->count++;
        finding->blocked_ns += model_call(model, i)->end_ns - model_call(model, i)->start_ns;
    }
}
