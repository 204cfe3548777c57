/* Puts calls and GPU work in order, and ties each piece of work to the call that made it. */
#pragma once

#include "trace/trace.h"

/* CUPTI gave this correlation id to the call that this thread was in at this time. */
struct tie {
    uint32_t correlation;
    union {
        uint32_t thread;
        uint32_t call; /* once it is found */
    };
    uint64_t time_ns;
};

void ties_apply(struct trace *trace, GArray *ties);
