#include "preload/record/memory_samples.h"

#include "preload/intercept/driver.h"
#include "preload/record/clock.h"
#include "preload/record/graph_captures.h"

/* Samples may take this long, and then 1 / TIME_DIVISOR of the time. */
#define CREDIT_NS 5000000
#define TIME_DIVISOR 500
#define MAX_POOL_GPUS 64

static _Atomic(uint64_t) paid_until_ns;
static _Atomic(uint64_t) gpus_with_pools; /* a bit for each GPU on which a pool was used */

static void sample_pool(struct call *call, CUdevice device, CUmemoryPool pool)
{
    static const CUmemPool_attribute names[] = {
        CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT, CU_MEMPOOL_ATTR_USED_MEM_CURRENT,
        CU_MEMPOOL_ATTR_RESERVED_MEM_HIGH, CU_MEMPOOL_ATTR_USED_MEM_HIGH};
    cuuint64_t bytes[COUNT_OF(names)] = {0};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (driver.pool_attribute(pool, names[i], &bytes[i]) != CUDA_SUCCESS)
            return;
    call_add_sample(call, (struct watch_sample){{(uint64_t)device, bytes[0], bytes[1], bytes[2],
                                                 bytes[3], (uintptr_t)pool}});
}

static bool is_pool_allocation(const struct call *call)
{
    return hook_rows[call->id].op == TRACE_OP_ALLOC && call->region_count &&
           call->first_regions[0].memory == TRACE_MEMORY_POOL;
}

/* The pool of the memory that the call has just allocated, or NULL. */
static CUmemoryPool pool_of(const struct call *call)
{
    CUpointer_attribute name = CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE;
    CUmemoryPool pool = NULL;
    void *value = &pool;
    if (is_pool_allocation(call) && call->first_regions[0].address)
        driver.pointer_attributes(1, &name, &value, call->first_regions[0].address);
    return pool;
}

/* Another thread may destroy a pool at any time, unless it is a GPU's default pool or the program
 * is still in a call that allocates from it. So only those two are asked. */
static void sample_pools(struct call *call, CUdevice device)
{
    CUmemoryPool own = pool_of(call), standard = NULL;
    if (!driver.pool_attribute || !driver.default_pool)
        return;
    if (own)
        sample_pool(call, device, own);
    if (device < MAX_POOL_GPUS && gpus_with_pools >> device & 1 &&
        driver.default_pool(&standard, device) == CUDA_SUCCESS && standard != own)
        sample_pool(call, device, standard);
}

/* Another thread may begin a capture meanwhile. In the relaxed mode no query here can spoil it. */
COLD_PATH static void sample(struct call *call)
{
    CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_RELAXED;
    CUcontext context = NULL;
    CUdevice device = 0;
    size_t free_bytes = 0, total_bytes = 0;
    if (driver.current_context(&context) != CUDA_SUCCESS || !context ||
        driver.current_device(&device) != CUDA_SUCCESS ||
        driver.swap_capture_mode(&mode) != CUDA_SUCCESS)
        return;
    if (driver.memory_info(&free_bytes, &total_bytes) == CUDA_SUCCESS) {
        call_add_sample(call, (struct watch_sample){{(uint64_t)device, total_bytes,
                                                     total_bytes - MIN(free_bytes, total_bytes)}});
        sample_pools(call, device);
    }
    driver.swap_capture_mode(&mode);
}

void memory_samples_take(struct call *call)
{
    const uint64_t credit_ns = (uint64_t)CREDIT_NS * TIME_DIVISOR;
    if (call->id == HOOK_cuMemAllocAsync) {
        CUdevice device = driver_current_gpu();
        if (device < MAX_POOL_GPUS && !(gpus_with_pools >> device & 1))
            gpus_with_pools |= 1ull << device;
    }
    bool has_time = paid_until_ns < call->end_ns + credit_ns;
    if (graph_captures_are_open() || !driver.memory_info ||
        (!has_time && call->result != CUDA_ERROR_OUT_OF_MEMORY))
        return;
    uint64_t start_ns = clock_now_ns();
    sample(call);
    uint64_t paid_ns = paid_until_ns, end_ns = clock_now_ns();
    paid_until_ns = MAX(paid_ns, start_ns) + (MAX(end_ns, start_ns) - start_ns) * TIME_DIVISOR;
}
