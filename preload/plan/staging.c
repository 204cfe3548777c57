/* Stages a program's copy, if that keeps all that the driver's own copy would do. */
#include "preload/plan/internal.h"

#include <inttypes.h>

#include "preload/cupti/activity.h"
#include "preload/plan/internal_call_scope.h"
#include "preload/plan/planned_call.h"
#include "preload/plan/stream_gate.h"
#include "preload/record/clock.h"
#include "preload/record/graph_captures.h"
#include "preload/record/message.h"

#define MAX_RINGS 16

/* Each context has its own ring, so that the end of one cannot unpin a ring that another is using.
 * A ring is never unregistered, because that would wait for the GPU. */
struct ring {
    CUcontext context;
    uint8_t *memory;
    bool is_refused;
};

/* The thread that sets is_taken owns the workers and the rings. Nobody waits for it. */
static atomic_bool is_taken;
static struct ring rings[MAX_RINGS];
static bool has_started, has_workers;

static _Atomic(uint64_t) staged_copies, staged_bytes, staged_ns;
static _Atomic(const char *) obstacle;

static bool note_obstacle(const char *text)
{
    obstacle = text;
    return false;
}

static bool start_workers(void)
{
    if (has_started)
        return has_workers;
    has_started = true;
    const char *bad_setting = NULL;
    unsigned count = stage_count_workers(&bad_setting);
    if (bad_setting)
        message_print(PLAN_WORKERS_VARIABLE " is \"%s\", but must be from 0 to %d; ignoring it",
                      bad_setting, PLAN_MAX_CHOSEN_WORKERS);
    if (!count)
        return note_obstacle("the process has too few CPUs");
    has_workers = stage_start_workers(count, numa_gpu_node());
    return has_workers || note_obstacle("its threads could not be started");
}

static bool has_attribute(CUdevice_attribute attribute)
{
    int value = 0;
    driver.device_attribute(&value, attribute, driver_current_gpu());
    return value;
}

/* Such a GPU can copy pageable memory with no staging at all, and the call need not block. */
static bool gpu_shares_memory(void)
{
    return has_attribute(CU_DEVICE_ATTRIBUTE_INTEGRATED) ||
           (has_attribute(CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS) &&
            has_attribute(CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS_USES_HOST_PAGE_TABLES));
}

static bool is_pinned(const struct ring *ring)
{
    return ring->memory && driver_memory_type((uintptr_t)ring->memory);
}

static bool pin(struct ring *ring)
{
    struct numa_policy policy;
    if (gpu_shares_memory())
        return note_obstacle("this GPU reads pageable memory itself");
    if (!ring->memory)
        ring->memory = stage_map_ring();
    bool has_policy = numa_prefer_gpu_node(&policy);
    bool is_done =
        ring->memory && driver.register_host(ring->memory, STAGE_RING_BYTES,
                                             CU_MEMHOSTREGISTER_PORTABLE) == CUDA_SUCCESS;
    if (has_policy)
        numa_set_policy(&policy);
    return is_done || note_obstacle("the driver would not pin memory for it");
}

/* A ring that is no longer pinned has lost its context, and is free for another. */
static struct ring *find_ring(CUcontext context)
{
    for (struct ring *ring = rings; ring < rings + MAX_RINGS; ring++)
        if (ring->context == context)
            return ring;
    for (struct ring *ring = rings; ring < rings + MAX_RINGS; ring++) {
        if (!is_pinned(ring)) {
            *ring = (struct ring){.context = context, .memory = ring->memory};
            return ring;
        }
    }
    return NULL;
}

static uint8_t *prepare_ring(void)
{
    CUcontext context = NULL;
    driver.current_context(&context);
    struct ring *ring = context ? find_ring(context) : NULL;
    if (ring && !ring->is_refused && !is_pinned(ring))
        ring->is_refused = !pin(ring);
    return ring && !ring->is_refused ? ring->memory : NULL;
}

/* Managed memory is left out: the driver may copy it on the CPU, wherever its pages are. */
static bool is_one_device_allocation(struct address_range addresses)
{
    CUpointer_attribute names[] = {CU_POINTER_ATTRIBUTE_MEMORY_TYPE,
                                   CU_POINTER_ATTRIBUTE_IS_MANAGED};
    unsigned type = 0, is_managed = 0;
    CUdeviceptr base;
    size_t size_bytes;
    driver.pointer_attributes(2, names, (void *[]){&type, &is_managed}, addresses.start);
    return type == CU_MEMORYTYPE_DEVICE && !is_managed &&
           driver.address_range(&base, &size_bytes, addresses.start) == CUDA_SUCCESS &&
           address_range_holds(address_range_at(base, size_bytes), addresses);
}

static bool run_in_idle_stream(struct stage_copy *copy)
{
    uint64_t start_ns = clock_read_ns(CLOCK_MONOTONIC);
    copy->ring = prepare_ring();
    copy->has_huge_pages =
        copy->ring && !copy->is_upload && copy->host.row_bytes == copy->size_bytes &&
        huge_pages_advise(address_range_at(copy->host.address, copy->size_bytes));
    if (!copy->ring || !stage_run(copy)) {
        plan_count(PLAN_COUNT_FALLBACKS);
        return false;
    }
    plan_count(PLAN_COUNT_STAGED);
    staged_copies++;
    staged_bytes += copy->size_bytes;
    staged_ns += clock_read_ns(CLOCK_MONOTONIC) - start_ns;
    return true;
}

/* During any capture, the driver alone knows which copies are errors, and what they spoil. A trace
 * with GPU timings would show a staged copy as many, which no call of the program explains. */
bool staging_copy(struct stage_copy *copy, struct address_range device, unsigned ticket)
{
    if (activity_is_running())
        return note_obstacle("GPU timings were being recorded");
    if (graph_captures_are_open() || atomic_exchange(&is_taken, true))
        return false;
    bool is_done = false;
    struct internal_call_scope scope = internal_call_begin(NULL);
    copy->driver = &driver.stage;
    if (is_one_device_allocation(device) && start_workers() && stage_suits_host(copy)) {
        is_done = gate_watch((uintptr_t)copy->stream, ticket) &&
                  stage_wait_for_stream(copy->driver, copy->stream) && gate_close() &&
                  run_in_idle_stream(copy);
        gate_open();
    }
    internal_call_end(scope);
    is_taken = false;
    return is_done;
}

/* The figures are printed as integers, because the program's locale would choose a decimal point.
 */
void staging_print_totals(void)
{
    uint64_t tenths = staged_ns ? staged_bytes * 10 / staged_ns : 0;
    if (staged_copies)
        message_print("boost staged %" PRIu64 " MiB in %" PRIu64 " %s, at %" PRIu64 ".%" PRIu64
                      " GB/s",
                      staged_bytes >> 20, (uint64_t)staged_copies,
                      staged_copies == 1 ? "copy" : "copies", tenths / 10, tenths % 10);
    else if (obstacle)
        message_print("boost staged nothing: %s", obstacle);
    else
        message_print("boost staged nothing: no pageable copy of %u MiB or more suited it",
                      PLAN_STAGE_DEFAULT_MIN_BYTES >> 20);
}
