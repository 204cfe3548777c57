#include "stack_mark.h"

#include "stack.h"

#define PAGE_BYTES 4096

void stack_mark_set(struct stack_mark *mark, const void *base, unsigned tag,
                    const struct stack *stack)
{
    const void *const *words = base;
    size_t wanted = stack->end - stack->first;
    mark->tag = tag;
    mark->count = 0;
    for (size_t slot = 0; slot <= UINT16_MAX && mark->count < wanted; slot++) {
        uintptr_t address = (uintptr_t)&words[slot];
        if (address % PAGE_BYTES == 0 && !stack_can_read(address))
            break;
        if (words[slot] != stack->frames[stack->first + mark->count])
            continue;
        mark->slots[mark->count] = (uint16_t)slot;
        mark->frames[mark->count++] = words[slot];
    }
    mark->base = wanted && mark->count == wanted ? base : NULL;
}
