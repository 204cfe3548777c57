#include "stack.h"

#include "loader.h"
#include "modules.h"

#define LIBUNWIND "libunwind.so.8"

static int (*unwind)(void **frames, int capacity);

/* Opened, not linked: in the global scope its _Unwind_* symbols would take over C++ exceptions. */
void stack_init(void)
{
    void *library = loader_open(LIBUNWIND);
    if (!library)
        library = loader_open_bundled(LIBUNWIND);
    if (!library || !LOADER_BIND(unwind, library, "unw_backtrace"))
        lane_write_fact(TRACE_FACT_NO_STACKS, LIBUNWIND " was not found; install libunwind8");
}

void stack_capture(struct stack *stack)
{
    int depth = unwind ? unwind(stack->frames, TRACE_MAX_FRAMES) : 0;
    stack->end = depth > 0 ? (size_t)depth : 0;
    stack->first = 0;
    while (stack->first < stack->end && loader_is_own(stack->frames[stack->first]))
        stack->first++;
    stack->hash =
        hash_bytes(stack->frames + stack->first, (stack->end - stack->first) * sizeof(void *), 0);
}

uint32_t stack_define(struct lane *lane, const struct stack *stack)
{
    uint32_t slot;
    if (slots_find(&lane->stacks, stack->hash, &slot))
        return slot;
    modules_write(lane, stack->frames + stack->first, stack->end - stack->first);
    struct trace_encoder out = TRACE_ENCODER(lane->head);
    trace_put(&out, slot);
    uint64_t last = 0;
    for (size_t i = stack->first; i < stack->end; i++)
        trace_put_delta(&out, &last, (uintptr_t)stack->frames[i]);
    lane_write(lane, TRACE_RECORD_STACK, &out, NULL);
    return slot;
}
