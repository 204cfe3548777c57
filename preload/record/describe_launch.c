/* Describes a launch: the kernel, and the words of its arguments that could be pointers. */
#include "preload/record/address_filter.h"
#include "preload/record/describe.h"
#include "preload/record/kernel_layout.h"
#include "preload/watch/watch.h"

/* Pointers inside structs count too. A pointer is aligned within its parameter. */
static void note_pointers(struct call *call, const uint8_t *bytes, size_t size)
{
    for (size_t at = 0; at + sizeof(uint64_t) <= size; at += sizeof(uint64_t)) {
        uint64_t word;
        memcpy(&word, bytes + at, sizeof(word));
        if (address_filter_may_hold(word))
            note_region(call, TRACE_MEMORY_UNKNOWN, word, 0);
    }
}

HOT_PATH void note_launch(struct call *call, const struct launch *launch)
{
    const uint8_t *packed;
    size_t size;
    if (call->preview == PREVIEW_FOR_DEEP) {
        deep_before_launch(call, launch);
        return;
    }
    struct thread_writer *writer = call->writer ? call->writer : writer_for_thread();
    if (!writer)
        return;
    call->kernel = kernel_layout_find(writer, launch->kernel);
    if (!call->preview && watch_is_on) {
        call->flags |= TRACE_CALL_PARTIAL;
        return;
    }
    if (!launch->arguments && launch->extra) {
        if (kernel_layout_unpack(launch->extra, &packed, &size))
            note_pointers(call, packed, size);
        else
            call->flags |= TRACE_CALL_PARTIAL;
        return;
    }
    if (!call->kernel->layout_known)
        call->flags |= TRACE_CALL_PARTIAL;
    const uint32_t *sizes = writer->parameter_bytes + call->kernel->first_parameter;
    for (uint32_t i = 0; launch->arguments && i < call->kernel->parameter_count; i++)
        if (launch->arguments[i])
            note_pointers(call, launch->arguments[i], sizes[i]);
}

bool launch_records_event(const CUlaunchConfig *config)
{
    for (unsigned i = 0; config->attrs && i < config->numAttrs; i++)
        if (config->attrs[i].id == CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_EVENT ||
            (int)config->attrs[i].id == CU_LAUNCH_ATTRIBUTE_LAUNCH_COMPLETION_EVENT)
            return true;
    return false;
}

void note_configured_launch(struct call *call, const CUlaunchConfig *config, CUfunction kernel,
                            void **arguments, void **extra)
{
    if (!config) /* in a preview, the driver has not yet rejected NULL */
        return;
    if (!call->preview && launch_records_event(config))
        hides_order(call);
    note_launch(on_stream(call, config->hStream),
                &(struct launch){
                    kernel, .grid = {config->gridDimX, config->gridDimY, config->gridDimZ},
                    .block = {config->blockDimX, config->blockDimY, config->blockDimZ},
                    .shared_bytes = config->sharedMemBytes, .has_attributes = config->numAttrs > 0,
                    .arguments = arguments, .extra = extra});
}
