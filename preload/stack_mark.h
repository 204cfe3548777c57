/* Recognizes a stack without walking it, by where its return addresses lie. An old copy of one may
 * be taken for the real one, so two stacks can be confused, though rarely. */
#pragma once

#include "trace_format.h"

struct stack;

struct stack_mark {
    const void *base; /* a variable of the hook's; NULL if the mark is not set */
    unsigned tag, count;
    uint16_t slots[TRACE_MAX_FRAMES]; /* in words from the base */
    const void *frames[TRACE_MAX_FRAMES];
};

void stack_mark_set(struct stack_mark *mark, const void *base, unsigned tag,
                    const struct stack *stack);

/* Each slot is read only if those below it match, and so only while its frame is there. */
static inline bool stack_mark_fits(const struct stack_mark *mark, const void *base, unsigned tag)
{
    unsigned i = 0;
    if (mark->base != base || mark->tag != tag)
        return false;
    while (i < mark->count && ((const void *const *)base)[mark->slots[i]] == mark->frames[i])
        i++;
    return i == mark->count;
}
