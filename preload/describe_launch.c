/* Describes a launch: the kernel, and the words of its arguments that could be pointers. */
#include "address_filter.h"
#include "describe.h"
#include "kernel_layout.h"

/* Pointers inside structs count too. A pointer is aligned within its parameter. */
static void note_pointers(struct call *call, const uint8_t *bytes, size_t size)
{
    for (size_t at = 0; at + sizeof(uint64_t) <= size; at += sizeof(uint64_t)) {
        uint64_t word;
        memcpy(&word, bytes + at, sizeof(word));
        if (address_filter_may_hold(word))
            note_range(call, TRACE_MEMORY_UNKNOWN, word, 0);
    }
}

/* `extra` holds pairs of key and value, which give all arguments as one block. */
static void note_packed_pointers(struct call *call, void *const *extra)
{
    const uint8_t *block = NULL;
    const size_t *size = NULL;
    for (; extra[0] != CU_LAUNCH_PARAM_END; extra += 2) {
        if (extra[0] == CU_LAUNCH_PARAM_BUFFER_POINTER)
            block = extra[1];
        else if (extra[0] == CU_LAUNCH_PARAM_BUFFER_SIZE)
            size = extra[1];
        else
            break;
    }
    if (block && size)
        note_pointers(call, block, *size);
    else
        call->flags |= TRACE_CALL_PARTIAL;
}

void note_launch(struct call *call, CUfunction kernel, void **arguments, void **extra)
{
    call->kernel = kernel_layout_find(call->lane, kernel);
    if (!arguments && extra) {
        note_packed_pointers(call, extra);
        return;
    }
    if (!call->kernel->layout_known)
        call->flags |= TRACE_CALL_PARTIAL;
    const uint32_t *sizes = call->lane->parameter_bytes + call->kernel->first_parameter;
    for (uint32_t i = 0; arguments && i < call->kernel->parameter_count; i++)
        if (arguments[i])
            note_pointers(call, arguments[i], sizes[i]);
}
