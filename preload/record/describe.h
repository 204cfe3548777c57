/* The functions of the hook table's description column. Each stores a call's arguments in it. */
#pragma once

#include "preload/deep/deep.h"
#include "preload/intercept/driver.h"
#include "preload/record/call.h"
#include "preload/record/collection.h"
#include "preload/record/memory_samples.h"

/* describe_stream.c */

/* Marks the call as ordered in this stream, and returns the call. */
struct call *on_stream(struct call *call, CUstream stream);
void note_handle(struct call *call, const void *handle, uint64_t value);

/* Marks the call as ordering work in a way that the analyzer cannot follow, and returns the call.
 */
struct call *hides_order(struct call *call);
void note_stream_value(struct call *call, CUstream stream, CUdeviceptr address, size_t size);
void note_green_stream(struct call *call, CUstream stream, unsigned flags);

/* For a call that names a context, which need not be the thread's own. NULL means its own. */
void note_context(struct call *call, CUcontext context);

/* describe_memory.c */

void note_region(struct call *call, enum trace_memory memory, uint64_t address, size_t size);
void note_alloc(struct call *call, enum trace_memory memory, uint64_t address, size_t size,
                unsigned flags);
void note_pool_alloc(struct call *call, CUdeviceptr address, size_t size, CUmemoryPool pool);
void note_imported(struct call *call, CUdeviceptr address, unsigned flags);
void note_mapping(struct call *call, CUdeviceptr address, size_t size,
                  CUmemGenericAllocationHandle handle);

/* Says where physical memory lies, by a region with no address and by the GPU of the call. */
void note_location(struct call *call, CUmemLocation location);
void note_alias(struct call *call, CUdeviceptr alias, const void *address);
void note_hint(struct call *call, CUdeviceptr address, size_t size, uint64_t value, bool to_host);
void note_prefetch_batch(struct call *call, const CUdeviceptr *addresses, const size_t *sizes,
                         size_t count, const CUmemLocation *locations, const size_t *starts,
                         size_t location_count);

/* The program may have passed NULL for the address or the size, so the driver is asked again. */
#define NOTE_SYMBOL(memory, owner, name)                                                           \
    CUdeviceptr symbol;                                                                            \
    size_t symbol_bytes;                                                                           \
    if (next(&symbol, &symbol_bytes, owner, name) == CUDA_SUCCESS)                                 \
    note_alloc(call, memory, symbol, symbol_bytes, 0)

/* The types after the host's, which CUDA 13 added, are again of device memory. */
static inline bool is_host(CUmemLocation where)
{
    return where.type != CU_MEM_LOCATION_TYPE_DEVICE &&
           (int)where.type <= CU_MEM_LOCATION_TYPE_HOST_NUMA_CURRENT;
}

/* describe_array.c */

void note_array(struct call *call, const void *array, const CUDA_ARRAY3D_DESCRIPTOR *shape,
                unsigned levels);
void note_array_2d(struct call *call, const void *array, const CUDA_ARRAY_DESCRIPTOR *shape);

size_t array_bytes(const CUDA_ARRAY3D_DESCRIPTOR *shape, unsigned levels);
size_t array_2d_bytes(const CUDA_ARRAY_DESCRIPTOR *shape);

/* 0 for compressed and planar formats, which have no size per element. */
size_t array_element_bytes(const CUDA_ARRAY3D_DESCRIPTOR *shape);

/* describe_failure.c */

/* Each takes the address of one argument of a call that ran out of memory, and multiplies the
 * call's request by what that argument tells of it. */
int request_in_size(struct call *call, const void *argument);
int request_in_array_2d(struct call *call, const void *argument);
int request_in_array(struct call *call, const void *argument);
int request_in_properties(struct call *call, const void *argument);

static inline int request_in_other(struct call *call UNUSED, const void *argument UNUSED)
{
    return 0;
}

/* clang-format off */
#define REQUEST_IN(argument)                                                                       \
    _Generic((argument), size_t: request_in_size,                                                  \
             const CUDA_ARRAY_DESCRIPTOR *: request_in_array_2d,                                   \
             const CUDA_ARRAY3D_DESCRIPTOR *: request_in_array,                                    \
             const CUmemAllocationProp *: request_in_properties,                                   \
             default: request_in_other)(call, &(argument))
/* clang-format on */

/* Whether the call's sizes, multiplied, are the memory that it asks for. */
static inline bool asks_for_memory(enum hook_id id, enum trace_op op)
{
    return (op == TRACE_OP_ALLOC && id != HOOK_cuMemMap) || id == HOOK_cuMemCreate;
}

static inline bool changes_memory(enum hook_id id, enum trace_op op)
{
    return op == TRACE_OP_ALLOC || op == TRACE_OP_FREE || id == HOOK_cuMemCreate ||
           id == HOOK_cuMemRelease || id == HOOK_cuMemPoolTrimTo;
}

/* describe_copy.c */

struct operand {
    enum trace_memory memory;
    uint64_t address;
    uint64_t pitch_bytes, slice_rows; /* 0 where rows or slices follow each other without a gap */
};

static inline struct operand in_host(const void *address)
{
    return (struct operand){.memory = TRACE_MEMORY_HOST, .address = (uintptr_t)address};
}

static inline struct operand in_device(CUdeviceptr address)
{
    return (struct operand){.memory = TRACE_MEMORY_DEVICE, .address = address};
}

static inline struct operand in_array(CUarray array)
{
    return (struct operand){.memory = TRACE_MEMORY_ARRAY, .address = (uintptr_t)array};
}

static inline struct operand in_unknown(CUdeviceptr address)
{
    return (struct operand){.memory = TRACE_MEMORY_UNKNOWN, .address = address};
}

void note_copy(struct call *call, struct operand to, struct operand from, size_t size);
void note_copy_2d(struct call *call, const CUDA_MEMCPY2D *copy);
void note_copy_3d(struct call *call, const CUDA_MEMCPY3D *copy);
void note_copy_3d_peer(struct call *call, const CUDA_MEMCPY3D_PEER *copy);
void note_copy_batch(struct call *call, const CUdeviceptr *to, const CUdeviceptr *from,
                     const size_t *sizes, size_t count);
void note_copy_3d_batch(struct call *call, const CUDA_MEMCPY3D_BATCH_OP *copies, size_t count);
void note_memset(struct call *call, CUdeviceptr to, size_t row_bytes, size_t rows, size_t pitch);

/* describe_launch.c */

/* Builds a struct launch from a hook's parameters gx, gy, gz, bx, by, bz and shared. */
#define LAUNCH_OF(function, ...)                                                                   \
    (&(struct launch){.kernel = (function),                                                        \
                      .grid = {gx, gy, gz},                                                        \
                      .block = {bx, by, bz},                                                       \
                      .shared_bytes = shared,                                                      \
                      __VA_ARGS__})

void note_launch(struct call *call, const struct launch *launch);

/* Whether one of the launch's attributes makes it record an event. */
bool launch_records_event(const CUlaunchConfig *config);

void note_configured_launch(struct call *call, const CUlaunchConfig *config, CUfunction kernel,
                            void **arguments, void **extra);
