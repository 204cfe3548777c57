/* The fake driver's copies, kernels, streams and events. Uploads of FAKE_CUDA_SPOILS_UPLOADS bytes
 * arrive with a wrong one, and so do downloads of FAKE_CUDA_SPOILS_DOWNLOADS. FAKE_CUDA_KERNEL
 * makes the kernel "3_add" crash, hang or be slow. With FAKE_CUDA_DEFERS, an asynchronous copy of
 * page-locked memory takes place only at the thread's next work or wait. Copies of
 * FAKE_CUDA_LINGERS bytes give other threads time to get in first. With
 * FAKE_CUDA_LATE_CALLBACKS, a host function too runs only at the thread's next work or wait.
 * FAKE_CUDA_FAILS_COPY numbers the first copy of the process that fails, and FAKE_CUDA_FAILURES
 * says how many in a row do. They leave a deferred copy in flight. A copy past the end of an
 * allocation aborts, or with FAKE_CUDA_REFUSES_OVERRUNS fails. With FAKE_CUDA_CHECKS_GPUS, work
 * fails if its stream, its event or a stand-in's device memory belongs to another GPU. */
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "fake.h"
#include "kernels/stand_in.h"
#include "kernels/test_data.h"

#define COPY_BYTES_PER_NS 10
#define EVENTS 64 /* whose times are kept */
#define MAPPED_SLOWDOWN 10

uint64_t fake_distance = 1;
struct fake_usage fake_usage;

/* One handle for all kernels but memspy's stand-in, as a driver may reuse it: its name says how
 * many words it takes. */
static char kernel_name[256];
static size_t parameter_count;
static CUmodule kernel_module;
static _Atomic(uint64_t) event_ns[EVENTS];
static _Atomic(uint64_t) busy_until_ns[FAKE_MAX_GPUS], kernels_ns, handle_count, capturing;

static atomic_long copy_count;
static atomic_bool is_capture_spoiled;
static __thread bool is_in_callback;
static __thread CUstreamCaptureMode capture_mode;
static _Atomic(int) live_streams;
static __thread struct {
    uint64_t to, from, bytes;
} deferred;

static __thread struct callback {
    CUhostFn function;
    void *data;
} late_callback;

static CUresult run_callback(struct callback callback);

void fake_finish_copies(void)
{
    struct callback callback = late_callback;
    late_callback.function = NULL;
    if (callback.function)
        run_callback(callback);
    FAKE_OWN_ACCESS;
    if (deferred.bytes)
        memcpy((void *)deferred.to, (void *)deferred.from, deferred.bytes);
    deferred.bytes = 0;
}

void fake_wait_unsafely(void)
{
    if (is_in_callback)
        abort();
    if (capturing && capture_mode != CU_STREAM_CAPTURE_MODE_RELAXED)
        is_capture_spoiled = true;
}

static CUresult wait_for_stream(CUstream stream)
{
    fake_finish_copies();
    while (fake_now_ns() < busy_until_ns[fake_device()])
        continue;
    fake_note_wait(stream);
    return CUDA_SUCCESS;
}

static CUresult wait_for_gpu(void)
{
    return wait_for_stream(NULL);
}

static bool is_of_other_gpu(uint64_t handle)
{
    return handle && getenv("FAKE_CUDA_CHECKS_GPUS") &&
           (CUdevice)(handle % FAKE_MAX_GPUS) != fake_device();
}

static void note_thread(void)
{
    static __thread bool has_worked;
    fake_usage.threads += !has_worked;
    fake_usage.gpus |= 1u << fake_device();
    has_worked = true;
}

static CUresult enqueue(struct fake_work work, uint64_t duration_ns, CUstream stream)
{
    if (stream && (uintptr_t)stream == capturing)
        return CUDA_SUCCESS;
    if (is_of_other_gpu((uintptr_t)stream))
        return CUDA_ERROR_INVALID_HANDLE;
    note_thread();
    work.device = fake_device();
    uint64_t call_ns = fake_now_ns();
    uint64_t free_ns = busy_until_ns[work.device];
    do {
        work.start_ns = free_ns > call_ns ? free_ns : call_ns;
        work.end_ns = work.start_ns + duration_ns + 1;
    } while (!atomic_compare_exchange_weak(&busy_until_ns[work.device], &free_ns, work.end_ns));
    fake_listener_t listener = fake_listener;
    if (listener)
        listener(&work);
    return CUDA_SUCCESS;
}

static bool is_to_fail(long number)
{
    long first = fake_setting("FAKE_CUDA_FAILS_COPY", 0);
    return first && number >= first && number < first + fake_setting("FAKE_CUDA_FAILURES", 1);
}

static CUresult copy(uint64_t to, uint64_t from, size_t bytes, CUstream stream)
{
    struct fake_work work = {
        .to_device = fake_is_device(to), .from_device = fake_is_device(from), .bytes = bytes};
    if (is_to_fail(++copy_count))
        return CUDA_ERROR_UNKNOWN;
    if (getenv("FAKE_CUDA_REFUSES_OVERRUNS") && fake_locking(to, bytes) == FAKE_PARTLY_LOCKED)
        return CUDA_ERROR_INVALID_VALUE;
    if (work.to_device || work.from_device)
        fake_check_range(work.to_device ? to : from, bytes);
    if ((long)bytes == fake_setting("FAKE_CUDA_LINGERS", -1))
        usleep(100);
    enum fake_locking target = fake_locking(to, bytes), source = fake_locking(from, bytes);
    if (target == FAKE_PARTLY_LOCKED || source == FAKE_PARTLY_LOCKED)
        return CUDA_ERROR_INVALID_VALUE;
    fake_finish_copies();
    deferred = (__typeof__(deferred)){to, from, bytes};
    if (target == FAKE_PAGEABLE || source == FAKE_PAGEABLE || !getenv("FAKE_CUDA_DEFERS"))
        fake_finish_copies();
    const char *spoils = work.to_device ? "FAKE_CUDA_SPOILS_UPLOADS" : "FAKE_CUDA_SPOILS_DOWNLOADS";
    if ((long)bytes == fake_setting(spoils, -1))
        ((uint8_t *)to)[bytes / 3]++;
    return enqueue(work, bytes * fake_distance / COPY_BYTES_PER_NS, stream);
}

#define COPIES(blocking, async)                                                                    \
    blocking                                                                                       \
    {                                                                                              \
        CUresult result = copy(to, from, bytes, NULL);                                             \
        return result ? result : wait_for_gpu();                                                   \
    }                                                                                              \
    async                                                                                          \
    {                                                                                              \
        return copy(to, from, bytes, stream);                                                      \
    }
#define SIDES uint64_t to, uint64_t from, size_t bytes
COPIES(DRIVER_TWIN(cuMemcpy, ptds, SIDES), DRIVER_TWIN(cuMemcpyAsync, ptsz, SIDES, CUstream stream))
COPIES(DRIVER_TWIN(cuMemcpyHtoD_v2, ptds, SIDES),
       DRIVER_TWIN(cuMemcpyHtoDAsync_v2, ptsz, SIDES, CUstream stream))
COPIES(DRIVER_TWIN(cuMemcpyDtoH_v2, ptds, SIDES),
       DRIVER_TWIN(cuMemcpyDtoHAsync_v2, ptsz, SIDES, CUstream stream))

DRIVER(cuMemcpyWithAttributesAsync, uint64_t to, uint64_t from, size_t bytes, void *attributes,
       CUstream stream)
{
    return fake_cuMemcpyAsync(to, from, bytes, stream);
}

/* It stands for an old driver, unless FAKE_CUDA_BATCHES is set. */
DRIVER(cuMemcpyBatchAsync, const uint64_t *to, const uint64_t *from, const size_t *sizes,
       size_t count, void *attributes, size_t *firsts, size_t attribute_count, size_t *failed,
       CUstream stream)
{
    CUresult result =
        getenv("FAKE_CUDA_BATCHES") && stream ? CUDA_SUCCESS : CUDA_ERROR_NOT_SUPPORTED;
    for (size_t i = 0; i < count && result == CUDA_SUCCESS; i++)
        result = copy(to[i], from[i], sizes[i], stream);
    fake_usage.largest_batch = result == CUDA_SUCCESS && count > fake_usage.largest_batch
                                   ? (unsigned)count
                                   : fake_usage.largest_batch;
    return result;
}

#define ROW(copy, end, z, y)                                                                       \
    (((copy)->end##MemoryType == CU_MEMORYTYPE_HOST ? (uintptr_t)(copy)->end##Host                 \
                                                    : (copy)->end##Device) +                       \
     (((copy)->end##Z + (z)) * (copy)->end##Height + (copy)->end##Y + (y)) * (copy)->end##Pitch +  \
     (copy)->end##XInBytes)

DRIVER(cuMemcpy3DAsync_v2, const CUDA_MEMCPY3D *box, CUstream stream)
{
    size_t width = box->WidthInBytes;
    bool up = fake_is_device(ROW(box, dst, 0, 0));
    uint64_t first = up ? ROW(box, dst, 0, 0) : ROW(box, src, 0, 0);
    uint64_t last = up ? ROW(box, dst, box->Depth - 1, box->Height - 1)
                       : ROW(box, src, box->Depth - 1, box->Height - 1);
    if (width > box->srcPitch || width > box->dstPitch)
        return CUDA_ERROR_INVALID_VALUE;
    fake_check_range(first, last - first + width);
    fake_finish_copies();
    FAKE_OWN_ACCESS;
    for (size_t z = 0; z < box->Depth; z++)
        for (size_t y = 0; y < box->Height; y++)
            memcpy((void *)ROW(box, dst, z, y), (void *)ROW(box, src, z, y), width);
    struct fake_work work = {
        .to_device = up, .from_device = !up, .bytes = width * box->Height * box->Depth};
    return enqueue(work, work.bytes / COPY_BYTES_PER_NS, stream);
}

#define SAME_SIDE(end)                                                                             \
    .end##MemoryType = rows->end##MemoryType, .end##Host = rows->end##Host,                        \
    .end##Device = rows->end##Device, .end##XInBytes = rows->end##XInBytes,                        \
    .end##Y = rows->end##Y, .end##Pitch = rows->end##Pitch

DRIVER(cuMemcpy2DAsync_v2, const CUDA_MEMCPY2D *rows, CUstream stream)
{
    CUDA_MEMCPY3D box = {SAME_SIDE(src), SAME_SIDE(dst), .WidthInBytes = rows->WidthInBytes,
                         .Height = rows->Height, .Depth = 1};
    return fake_cuMemcpy3DAsync_v2(&box, stream);
}

DRIVER(cuMemsetD8_v2, CUdeviceptr address, unsigned char byte, size_t bytes)
{
    fake_check_range(address, bytes);
    fake_finish_copies();
    FAKE_OWN_ACCESS;
    memset((void *)address, byte, bytes);
    return CUDA_SUCCESS;
}

DRIVER(cuMemPrefetchAsync, CUdeviceptr address, size_t bytes, CUdevice device, CUstream stream)
{
    fake_check_range(address, bytes);
    return fake_board() ? CUDA_ERROR_INVALID_DEVICE : CUDA_SUCCESS;
}

DRIVER(cuModuleGetFunction, CUfunction *kernel, CUmodule module, const char *name)
{
    *kernel = (CUfunction)(strcmp(name, STAND_IN_NAME) == 0 ? STAND_IN_NAME : NULL);
    if (*kernel)
        return CUDA_SUCCESS;
    kernel_module = module;
    name = strcmp(name, "add_one") == 0 ? "3_add" : name; /* PTX allows no digit first */
    snprintf(kernel_name, sizeof(kernel_name), "%s", name);
    parameter_count = strspn(name, "123456789") ? (size_t)(name[0] - '0') : 1;
    *kernel = (CUfunction)kernel_name;
    return CUDA_SUCCESS;
}

/* Like the runtime's, the handle is a CUkernel, on which the cuFunc queries fail. */
DRIVER(cuFuncGetName, const char **name, void *function)
{
    return CUDA_ERROR_INVALID_HANDLE;
}

DRIVER(cuKernelGetName, const char **name, void *kernel)
{
    *name = kernel;
    return fake_board() ? CUDA_ERROR_NOT_SUPPORTED : CUDA_SUCCESS; /* it came with CUDA 12.3 */
}

DRIVER(cuKernelGetParamInfo, void *kernel, size_t index, size_t *offset, size_t *size)
{
    *offset = 8 * index;
    *size = 8;
    return index < parameter_count ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

static uint64_t check_stand_in(const struct stand_in_arguments *arguments, unsigned blocks)
{
    for (uint32_t i = 0; i < arguments->range_count; i++) {
        const struct stand_in_span *range = &arguments->ranges[i];
        if (getenv("FAKE_CUDA_CHECKS_GPUS") && fake_is_on_other_gpu(range->address))
            abort();
        if (range->words)
            fake_check_range(range->address,
                             ((range->words - 1) * range->stride_words + 1) * STAND_IN_WORD_BYTES);
    }
    return arguments->block_ns * blocks; /* the GPU holds one block at a time */
}

static uint64_t run_test_data(const struct test_data_arguments *arguments)
{
    uint32_t *words = (uint32_t *)arguments->address;
    struct test_data_result *result = (struct test_data_result *)arguments->result;
    fake_check_range(arguments->address, arguments->words * sizeof(*words));
    for (uint32_t i = 0; i < arguments->words; i++) {
        if (arguments->task == TEST_DATA_FILL)
            words[i] = arguments->seed + i;
        else if (words[i] != arguments->seed + i)
            result->saw_wrong_word = 1;
    }
    return 0;
}

static uint64_t run_add(void **arguments, uint64_t ns)
{
    uint32_t *out = *(uint32_t **)arguments[0], *in = *(uint32_t **)arguments[1];
    uint64_t words = *(uint64_t *)arguments[2];
    const char *flaw = getenv("FAKE_CUDA_KERNEL");
    fake_check_range((uintptr_t)out, 4 * words);
    fake_check_range((uintptr_t)in, 4 * words);
    if (flaw && strcmp(flaw, "crash") == 0)
        abort();
    if (flaw && strcmp(flaw, "hang") == 0)
        pause();
    for (uint64_t i = 0; i < words; i++)
        out[i] = in[i] + 1;
    return ns * (flaw ? 3 : 1) * (fake_is_device((uintptr_t)in) ? 1 : MAPPED_SLOWDOWN);
}

DRIVER_TWIN(cuLaunchKernel, ptsz, CUfunction kernel, unsigned gx, unsigned gy, unsigned gz,
            unsigned bx, unsigned by, unsigned bz, unsigned shared, CUstream stream,
            void **arguments, void **extra)
{
    fake_finish_copies();
    FAKE_OWN_ACCESS;
    const char *name = kernel ? (const char *)kernel : kernel_name;
    uint64_t ns = strcmp(name, STAND_IN_NAME) == 0    ? check_stand_in(arguments[0], gx)
                  : strcmp(name, TEST_DATA_NAME) == 0 ? run_test_data(arguments[0])
                  : strcmp(name, "3_add") == 0        ? run_add(arguments, shared)
                                                      : shared;
    kernels_ns += ns;
    fake_note_launch(stream);
    return enqueue((struct fake_work){.kernel = name}, ns, stream);
}

DRIVER(cuLaunchKernelEx, const CUlaunchConfig *config, CUfunction kernel, void **arguments,
       void **extra)
{
    if (!config || (config->numAttrs && !config->attrs))
        return CUDA_ERROR_INVALID_VALUE;
    return fake_cuLaunchKernel(kernel, config->gridDimX, 1, 1, config->blockDimX, 1, 1,
                               config->sharedMemBytes, config->hStream, arguments, extra);
}

static void *call_back(void *argument)
{
    const struct callback *callback = argument;
    is_in_callback = true;
    callback->function(callback->data);
    return NULL;
}

static CUresult run_callback(struct callback callback)
{
    pthread_t thread;
    return pthread_create(&thread, NULL, call_back, &callback) || pthread_join(thread, NULL)
               ? CUDA_ERROR_UNKNOWN
               : CUDA_SUCCESS;
}

DRIVER(cuLaunchHostFunc, CUstream stream, CUhostFn function, void *data)
{
    if (!getenv("FAKE_CUDA_LATE_CALLBACKS"))
        return run_callback((struct callback){function, data});
    fake_finish_copies();
    late_callback = (struct callback){function, data};
    return CUDA_SUCCESS;
}

DRIVER(cuFuncGetModule, CUmodule *module)
{
    *module = kernel_module;
    return CUDA_SUCCESS;
}

/* No capture mode allows a query of the stream that is being captured. */
DRIVER(cuStreamQuery, CUstream stream)
{
    if (stream && (uintptr_t)stream == capturing) {
        is_capture_spoiled = true;
        return CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
    }
    return fake_now_ns() < busy_until_ns[fake_device()] ? CUDA_ERROR_NOT_READY : CUDA_SUCCESS;
}

DRIVER(cuEventQuery, void)
{
    if (fake_cuStreamQuery(NULL) != CUDA_SUCCESS)
        return CUDA_ERROR_NOT_READY;
    fake_finish_copies();
    return CUDA_SUCCESS;
}

/* Events see only the time of kernels, and none of that which the host takes to fake them. */
DRIVER(cuEventRecord, uintptr_t event, uintptr_t stream)
{
    if (is_of_other_gpu(event) || is_of_other_gpu(stream))
        return CUDA_ERROR_INVALID_HANDLE;
    event_ns[event / 16 % EVENTS] = kernels_ns;
    return CUDA_SUCCESS;
}

DRIVER_TWIN(cuEventElapsedTime, v2, float *ms, uintptr_t start, uintptr_t end)
{
    *ms = (float)(event_ns[end / 16 % EVENTS] - event_ns[start / 16 % EVENTS]) / 1e6f;
    return CUDA_SUCCESS;
}

DRIVER(cuOccupancyMaxActiveBlocksPerMultiprocessor, int *blocks)
{
    *blocks = 1;
    return CUDA_SUCCESS;
}

DRIVER(cuStreamBeginCapture_v2, CUstream stream)
{
    capturing = (uintptr_t)stream;
    return CUDA_SUCCESS;
}

DRIVER(cuStreamEndCapture, void)
{
    capturing = 0;
    return is_capture_spoiled ? CUDA_ERROR_STREAM_CAPTURE_INVALIDATED : CUDA_SUCCESS;
}

DRIVER(cuThreadExchangeStreamCaptureMode, CUstreamCaptureMode *mode)
{
    CUstreamCaptureMode before = capture_mode;
    capture_mode = *mode;
    *mode = before;
    return CUDA_SUCCESS;
}

DRIVER(cuStreamIsCapturing, CUstream stream, CUstreamCaptureStatus *status)
{
    *status = (uintptr_t)stream == capturing ? CU_STREAM_CAPTURE_STATUS_ACTIVE
                                             : CU_STREAM_CAPTURE_STATUS_NONE;
    return CUDA_SUCCESS;
}

int fake_live_streams(void)
{
    return live_streams;
}

static CUresult make_handle(uint64_t *handle)
{
    *handle = 0x1000 + 16 * handle_count++;
    return CUDA_SUCCESS;
}

static CUresult make_gpu_handle(uint64_t *handle, _Atomic(unsigned) *count)
{
    make_handle(handle);
    *handle += (uint64_t)fake_device();
    ++*count;
    return CUDA_SUCCESS;
}

DRIVER(cuDevicePrimaryCtxRetain, uint64_t *context, CUdevice device)
{
    fake_has_context = true;
    make_handle(context);
    *context += (uint64_t)device;
    return CUDA_SUCCESS;
}

#define DOES(function, result)                                                                     \
    function                                                                                       \
    {                                                                                              \
        return result;                                                                             \
    }
DOES(DRIVER(cuModuleLoadData, uint64_t *handle, const char *image),
     (make_handle(handle), fake_check_code(image)))
DOES(DRIVER(cuStreamCreate, uint64_t *handle),
     ((void)live_streams++, make_gpu_handle(handle, &fake_usage.streams)))
DOES(DRIVER(cuEventCreate, uint64_t *handle), make_gpu_handle(handle, &fake_usage.events))
DOES(DRIVER(cuCtxSynchronize, void), wait_for_gpu())
DOES(DRIVER(cuEventSynchronize, void), wait_for_gpu())
DOES(DRIVER_TWIN(cuStreamSynchronize, ptsz, CUstream stream), wait_for_stream(stream))
DOES(DRIVER(cuDevicePrimaryCtxRelease_v2, void), CUDA_SUCCESS)
DOES(DRIVER(cuDevicePrimaryCtxReset_v2, void), fake_drop_registrations())
DOES(DRIVER(cuStreamWaitValue32_v2, void), CUDA_SUCCESS)
DOES(DRIVER(cuStreamWriteValue32_v2, void), CUDA_SUCCESS)
DOES(DRIVER(cuStreamWriteValue64_v2, void), CUDA_SUCCESS)
DOES(DRIVER(cuStreamBatchMemOp_v2, void), CUDA_SUCCESS)
DOES(DRIVER(cuIpcGetMemHandle, void), CUDA_SUCCESS)
DOES(DRIVER(cuCtxCreate_v4, uint64_t *handle), make_handle(handle))
DOES(DRIVER(cuCtxSynchronize_v2, void), wait_for_gpu())
DOES(DRIVER(cuCtxRecordEvent, void), CUDA_SUCCESS)
DOES(DRIVER(cuCtxWaitEvent, void), CUDA_SUCCESS)
DOES(DRIVER(cuDeviceGetDevResource, void), CUDA_SUCCESS)
DOES(DRIVER(cuDevResourceGenerateDesc, uint64_t *handle), make_handle(handle))
DOES(DRIVER(cuGreenCtxCreate, uint64_t *handle), make_handle(handle))
DOES(DRIVER(cuGreenCtxStreamCreate, uint64_t *handle), make_handle(handle))
DOES(DRIVER(cuGreenCtxRecordEvent, void), CUDA_SUCCESS)
DOES(DRIVER(cuGreenCtxWaitEvent, void), CUDA_SUCCESS)
DOES(DRIVER(cuGraphCreate, void), CUDA_SUCCESS)
DOES(DRIVER(cuCtxPushCurrent_v2, void), CUDA_SUCCESS)
DOES(DRIVER(cuCtxPopCurrent_v2, void), CUDA_SUCCESS)
DOES(DRIVER(cuProfilerStart, void), CUDA_SUCCESS)
DOES(DRIVER(cuProfilerStop, void), CUDA_SUCCESS)
DOES(DRIVER(cuCtxDestroy_v2, void), CUDA_SUCCESS)
DOES(DRIVER(cuModuleUnload, void), CUDA_SUCCESS)
DOES(DRIVER(cuStreamDestroy_v2, void), ((void)live_streams--, CUDA_SUCCESS))
DOES(DRIVER(cuEventDestroy_v2, void), CUDA_SUCCESS)
DOES(DRIVER(cuCtxGetCurrent, uint64_t *context),
     (*context = getenv("FAKE_CUDA_CONTEXTS") ? fake_context : 1, CUDA_SUCCESS))
DOES(DRIVER(cuStreamWaitEvent, void), CUDA_SUCCESS)
DOES(DRIVER(cuStreamGetFlags, CUstream stream, unsigned *flags), (*flags = 0, CUDA_SUCCESS))
DOES(DRIVER(cuFuncSetAttribute, void), CUDA_SUCCESS)
