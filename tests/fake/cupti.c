/* A fake CUPTI, which reports the fake driver's work. FAKE_CUPTI_REFUSES keeps it from starting,
 * FAKE_CUPTI_NO_CALLS from reporting calls, and FAKE_CUPTI_DROPPED is how many records it says it
 * lost. FAKE_CUPTI_EARLY_NS is how far its times of GPU work lie before the true ones. */
#include <cupti.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "fake.h"

union record {
    CUpti_Activity any;
    CUpti_ActivityAPI call;
    CUpti_ActivityKernel9 kernel;
    CUpti_ActivityMemcpy5 copy;
};

static CUpti_BuffersCallbackRequestFunc request;
static CUpti_BuffersCallbackCompleteFunc complete;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static uint8_t *buffer;
static size_t buffer_bytes, used_bytes;
static uint32_t correlation;
static uint64_t early_ns;
static _Atomic(bool) can_see_calls, wants_calls, wants_work;
static CUpti_ActivityThreadIdType id_type;

static uint64_t real_time_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return (uint64_t)now.tv_sec * 1000000000u + (uint64_t)now.tv_nsec;
}

static CUpti_TimestampCallbackFunc clock_ns = real_time_ns;

CUptiResult cuptiGetTimestamp(uint64_t *timestamp)
{
    *timestamp = clock_ns();
    return CUPTI_SUCCESS;
}

static void hand_over(void)
{
    if (buffer)
        complete(NULL, 0, buffer, buffer_bytes, used_bytes);
    buffer = NULL;
    used_bytes = 0;
}

static union record *add_record(CUpti_ActivityKind kind)
{
    size_t max_records;
    if (buffer && used_bytes + sizeof(union record) > buffer_bytes)
        hand_over();
    if (!buffer)
        request(&buffer, &buffer_bytes, &max_records);
    union record *record = memset(buffer + used_bytes, 0, sizeof(*record));
    used_bytes += sizeof(*record);
    record->any.kind = kind;
    return record;
}

static void add_work(const struct fake_work *work)
{
    static const char *name = "";
    if (!work->kernel) {
        CUpti_ActivityMemcpy5 *copy = &add_record(CUPTI_ACTIVITY_KIND_MEMCPY)->copy;
        copy->copyKind = !work->from_device ? CUPTI_ACTIVITY_MEMCPY_KIND_HTOD
                         : work->to_device  ? CUPTI_ACTIVITY_MEMCPY_KIND_DTOD
                                            : CUPTI_ACTIVITY_MEMCPY_KIND_DTOH;
        copy->deviceId = (uint32_t)work->device;
        copy->bytes = work->bytes;
        copy->start = work->start_ns - early_ns;
        copy->end = work->end_ns - early_ns;
        copy->correlationId = correlation;
        return;
    }
    CUpti_ActivityKernel9 *kernel = &add_record(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL)->kernel;
    if (strcmp(name, work->kernel) != 0)
        name = strdup(work->kernel); /* CUPTI's names last as long as the process */
    kernel->name = name;
    kernel->deviceId = (uint32_t)work->device;
    kernel->start = work->start_ns - early_ns;
    kernel->end = work->end_ns - early_ns;
    kernel->correlationId = correlation;
}

static void add_call(void)
{
    CUpti_ActivityAPI *call = &add_record(CUPTI_ACTIVITY_KIND_DRIVER)->call;
    call->start = call->end = clock_ns();
    static __thread uint32_t system_id;
    system_id = system_id ? system_id : (uint32_t)syscall(SYS_gettid);
    call->threadId =
        id_type == CUPTI_ACTIVITY_THREAD_ID_TYPE_SYSTEM ? system_id : (uint32_t)pthread_self();
    call->correlationId = correlation;
}

static void on_work(const struct fake_work *work)
{
    pthread_mutex_lock(&lock);
    correlation++;
    if (wants_calls && can_see_calls)
        add_call();
    if (wants_work)
        add_work(work);
    pthread_mutex_unlock(&lock);
}

static CUptiResult switch_kind(CUpti_ActivityKind kind, bool is_on)
{
    bool is_call = kind == CUPTI_ACTIVITY_KIND_DRIVER || kind == CUPTI_ACTIVITY_KIND_RUNTIME;
    *(is_call ? &wants_calls : &wants_work) = is_on;
    /* The real one reports no calls if it is first asked to after CUDA has started. */
    if (wants_calls && !fake_has_context && !getenv("FAKE_CUPTI_NO_CALLS"))
        can_see_calls = true;
    fake_listener = wants_calls || wants_work ? on_work : NULL;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityEnable(CUpti_ActivityKind kind)
{
    return getenv("FAKE_CUPTI_REFUSES") ? CUPTI_ERROR_NOT_COMPATIBLE : switch_kind(kind, true);
}

CUptiResult cuptiActivityDisable(CUpti_ActivityKind kind)
{
    return switch_kind(kind, false);
}

CUptiResult cuptiActivityRegisterCallbacks(CUpti_BuffersCallbackRequestFunc funcBufferRequested,
                                           CUpti_BuffersCallbackCompleteFunc funcBufferCompleted)
{
    request = funcBufferRequested;
    complete = funcBufferCompleted;
    early_ns = (uint64_t)fake_setting("FAKE_CUPTI_EARLY_NS", 0);
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityFlushAll(uint32_t flag)
{
    pthread_mutex_lock(&lock);
    hand_over();
    pthread_mutex_unlock(&lock);
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityGetNextRecord(uint8_t *records, size_t size, CUpti_Activity **record)
{
    uint8_t *next = *record ? (uint8_t *)*record + sizeof(union record) : records;
    *record = (CUpti_Activity *)next;
    return next < records + size ? CUPTI_SUCCESS : CUPTI_ERROR_MAX_LIMIT_REACHED;
}

CUptiResult cuptiActivityGetNumDroppedRecords(CUcontext context, uint32_t streamId, size_t *dropped)
{
    static bool has_told;
    *dropped = has_told ? 0 : (size_t)fake_setting("FAKE_CUPTI_DROPPED", 0);
    has_told = true;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiGetVersion(uint32_t *version)
{
    *version = CUPTI_API_VERSION;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiGetResultString(CUptiResult result, const char **str)
{
    *str = "CUPTI_ERROR_NOT_COMPATIBLE";
    return CUPTI_SUCCESS;
}

CUptiResult cuptiSetThreadIdType(CUpti_ActivityThreadIdType type)
{
    id_type = type;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityRegisterTimestampCallback(CUpti_TimestampCallbackFunc funcTimestamp)
{
    clock_ns = funcTimestamp;
    return CUPTI_SUCCESS;
}
