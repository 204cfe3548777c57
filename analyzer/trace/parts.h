/* Cuts what has been decoded into the part to look at now, and what waits for later parts. */
#pragma once

#include "trace/decoder.h"

struct backlog {
    GArray *calls, *works, *pagings, *marks;
};

void backlog_init(struct backlog *backlog);
void backlog_clear(struct backlog *backlog);

/* Leaves this many calls in the trace, or all in its last part, with everything in order. */
void parts_cut(struct decoder *decoder, struct backlog *backlog, uint32_t call_count);

/* Puts the backlog in place of the part, after those of its calls that `carried` lists. */
void parts_turn(struct decoder *decoder, struct backlog *backlog, const GArray *carried);
