/* What the model concludes of the CPU's touches, from probes and from faults of managed memory. */
#include "model/touches.h"
#include "trace/deep.h"
#include "unit.h"

#define BASE ((uint64_t)1 << 40)
#define OTHER (BASE + GIB)
#define CALL_NS 1000

static struct trace *trace;
static struct model *model;

static int set_up(void **state)
{
    trace = trace_new("made-up");
    trace->header.end_ns = 1000 * CALL_NS;
    for (uint32_t op = 0; op <= TRACE_OP_DEVICE_SYNC; op++) {
        uint32_t frame = array_add(trace->frames, &(struct trace_frame){NONE, 0x1000 + 64 * op});
        array_add(trace->stacks, &(struct trace_stack){frame, 1});
    }
    return 0;
}

static int tear_down(void **state)
{
    g_clear_pointer(&model, model_free);
    trace_free(trace);
    return 0;
}

static uint64_t start_of(uint32_t call)
{
    return CALL_NS * (call + 1ull);
}

/* All calls of one kind are from one site. Returns the call's number. */
static uint32_t add_call(uint32_t thread, enum trace_op op, enum trace_memory memory,
                         uint64_t address, uint64_t size_bytes)
{
    struct trace_region region = {memory, address, size_bytes, size_bytes, size_bytes, 0};
    const char *name = trace_string(trace, "call");
    struct trace_shape shape = {.op = op,
                                .thread = thread,
                                .stream = TRACE_STREAM_LEGACY,
                                .stack = op,
                                .driver_name = name,
                                .runtime_name = name,
                                .kernel = name,
                                .first_region = array_add(trace->regions, &region),
                                .region_count = address != 0};
    uint64_t start_ns = start_of(trace->calls->len);
    return array_add(trace->calls, &(struct trace_call){.start_ns = start_ns,
                                                        .end_ns = start_ns + CALL_NS / 10,
                                                        .shape = array_add(trace->shapes, &shape)});
}

static void launch(uint32_t thread, uint64_t address)
{
    add_call(thread, TRACE_OP_LAUNCH, TRACE_MEMORY_UNKNOWN, address, 0);
}

static uint32_t open_window(uint32_t thread)
{
    return add_call(thread, TRACE_OP_DEVICE_SYNC, TRACE_MEMORY_UNKNOWN, 0, 0);
}

/* Adds a probe's count for a buffer of 1 MiB that did not change. */
static void probe(uint32_t window, uint64_t address, int64_t touched_bytes)
{
    array_add(trace->deep->touches, &(struct trace_touch){.call_start_ns = start_of(window),
                                                          .address = address,
                                                          .size_bytes = MIB,
                                                          .touched_bytes = touched_bytes});
}

/* Adds a record of the time after the last call. */
static void page(enum trace_paging_kind kind, uint64_t address, uint64_t amount)
{
    uint64_t time_ns = start_of(trace->calls->len - 1) + CALL_NS / 2 + trace->pagings->len;
    array_add(trace->pagings, &(struct trace_paging){time_ns, time_ns, kind, address, amount});
}

static void fetch(uint64_t address, uint64_t size_bytes)
{
    page(TRACE_PAGING_CPU_FAULT, address, 1);
    page(TRACE_PAGING_TO_CPU, address, size_bytes);
}

/* A kernel takes this much of the memory at BASE, and the thread waits for it. */
static uint32_t run_kernel(uint64_t taken_bytes)
{
    launch(1, BASE);
    page(taken_bytes ? TRACE_PAGING_TO_GPU : TRACE_PAGING_GPU_FAULT, BASE, MAX(taken_bytes, 1));
    return open_window(1);
}

/* Allocates managed memory at BASE, of which the CPU fills the first page. */
static void alloc_managed(uint64_t size_bytes)
{
    probe(add_call(1, TRACE_OP_ALLOC, TRACE_MEMORY_MANAGED, BASE, size_bytes), BASE, -1);
    page(TRACE_PAGING_CPU_FAULT, BASE, 1);
}

/* The first call ends the program, and builds its model. Returns -1 for unknown. */
static int64_t touched_bytes(uint32_t window, uint32_t buffer)
{
    if (!model) {
        launch(1, 0);
        model = model_build(trace);
    }
    double share = touches_find(model, window, buffer).touched;
    return share < 0 ? -1 : (int64_t)(share * (double)model_buffer(model, buffer)->size_bytes);
}

static void a_small_buffer_on_the_gpu_is_untouched_without_a_fault(void **state)
{
    alloc_managed(64 * KIB);
    uint32_t left_behind = run_kernel(0), taken = run_kernel(64 * KIB);
    uint32_t read = run_kernel(0);
    fetch(BASE, 64 * KIB);
    uint32_t kept = run_kernel(0), taken_again = run_kernel(64 * KIB);
    assert_int_equal(touched_bytes(left_behind, 0), -1);
    assert_int_equal(touched_bytes(taken, 0), 0);
    assert_int_equal(touched_bytes(read, 0), 64 * KIB);
    assert_int_equal(touched_bytes(kept, 0), -1);
    assert_int_equal(touched_bytes(taken_again, 0), 0);
}

static void a_neighbour_s_fault_brings_a_buffer_along(void **state)
{
    alloc_managed(8 * KIB);
    add_call(1, TRACE_OP_ALLOC, TRACE_MEMORY_MANAGED, BASE + 8 * KIB, 8 * KIB);
    uint32_t quiet = run_kernel(64 * KIB), read = run_kernel(0);
    fetch(BASE, 64 * KIB);
    assert_int_equal(touched_bytes(quiet, 1), 0);
    assert_int_equal(touched_bytes(read, 1), -1);
}

static void the_share_follows_the_pages_that_migrated(void **state)
{
    alloc_managed(4 * MIB);
    uint32_t one_page = run_kernel(4 * MIB);
    fetch(BASE, 4 * KIB);
    uint32_t mapped = run_kernel(0);
    page(TRACE_PAGING_REMOTE_MAP, BASE, 4 * KIB);
    uint32_t evicted = run_kernel(4 * MIB);
    page(TRACE_PAGING_TO_CPU, BASE, 4 * MIB);
    assert_int_equal(touched_bytes(one_page, 0), 4 * KIB);
    assert_int_equal(touched_bytes(mapped, 0), 4 * KIB);
    assert_int_equal(touched_bytes(evicted, 0), -1);
}

static void advice_hides_touches(void **state)
{
    alloc_managed(4 * MIB);
    add_call(1, TRACE_OP_ADVISE, TRACE_MEMORY_MANAGED, BASE, 4 * MIB);
    assert_int_equal(touched_bytes(run_kernel(4 * MIB), 0), -1);
}

static void lost_records_hide_touches(void **state)
{
    trace->header.dropped_records = 1;
    alloc_managed(64 * KIB);
    assert_int_equal(touched_bytes(run_kernel(64 * KIB), 0), -1);
}

/* Threads 1 and 2 each use a pinned buffer of their own. */
static void start_threads(void)
{
    add_call(1, TRACE_OP_ALLOC, TRACE_MEMORY_PINNED, BASE, MIB);
    add_call(2, TRACE_OP_ALLOC, TRACE_MEMORY_PINNED, OTHER, MIB);
}

static void another_thread_s_use_of_a_buffer_is_no_touch(void **state)
{
    start_threads();
    uint32_t window = open_window(1);
    launch(2, OTHER);
    probe(window, BASE, MIB);
    probe(window, OTHER, MIB);
    assert_int_equal(touched_bytes(window, 0), MIB);
    assert_int_equal(touched_bytes(window, 1), -1);
}

static void a_thread_borrows_only_what_another_did_to_its_own_buffer(void **state)
{
    start_threads();
    uint32_t probed = open_window(1);
    probe(probed, BASE, MIB / 2);
    probe(probed, OTHER, 0);
    launch(1, BASE);
    uint32_t unprobed = open_window(2);
    launch(2, OTHER);
    assert_int_equal(touched_bytes(probed, 1), 0);
    assert_int_equal(touched_bytes(unprobed, 1), MIB / 2);
}

static void another_thread_s_touches_are_not_repeated_in_later_windows(void **state)
{
    start_threads();
    launch(2, OTHER);
    uint32_t probed = open_window(1);
    probe(probed, BASE, MIB);
    probe(probed, OTHER, MIB);
    launch(1, BASE);
    uint32_t unprobed = open_window(1);
    launch(1, BASE);
    assert_int_equal(touched_bytes(probed, 1), MIB);
    assert_int_equal(touched_bytes(unprobed, 0), MIB);
    assert_int_equal(touched_bytes(unprobed, 1), -1);
}

static void a_thread_s_second_buffer_is_like_another_thread_s_second(void **state)
{
    uint64_t addresses[] = {BASE, BASE + 2 * MIB, OTHER, OTHER + 2 * MIB};
    for (uint32_t i = 0; i < G_N_ELEMENTS(addresses); i++) {
        add_call(1, TRACE_OP_ALLOC, TRACE_MEMORY_PINNED, addresses[i], MIB);
        launch(1 + i / 2, addresses[i]);
    }
    uint32_t probed = open_window(1);
    probe(probed, addresses[0], MIB);
    probe(probed, addresses[1], 0);
    launch(1, BASE);
    uint32_t unprobed = open_window(2);
    launch(2, OTHER);
    assert_int_equal(touched_bytes(unprobed, 2), MIB);
    assert_int_equal(touched_bytes(unprobed, 3), 0);
}

static void each_turn_of_a_double_buffer_is_like_its_own_last_probe(void **state)
{
    uint64_t addresses[] = {BASE, OTHER};
    uint32_t windows[4];
    start_threads();
    for (uint32_t turn = 0; turn < G_N_ELEMENTS(windows); turn++) {
        windows[turn] = open_window(1);
        for (uint32_t i = 0; turn < 2 && i < 2; i++)
            probe(windows[turn], addresses[i], i == turn ? MIB : 0);
        launch(1, addresses[turn % 2]);
    }
    for (uint32_t turn = 0; turn < G_N_ELEMENTS(windows); turn++) {
        assert_int_equal(touched_bytes(windows[turn], turn % 2), MIB);
        assert_int_equal(touched_bytes(windows[turn], 1 - turn % 2), 0);
    }
}

static void a_fault_belongs_to_the_thread_that_launches_the_buffer_s_kernels(void **state)
{
    alloc_managed(4 * MIB);
    uint32_t own = run_kernel(4 * MIB), others = open_window(2);
    fetch(BASE, MIB);
    launch(2, 0);
    assert_int_equal(touched_bytes(own, 0), MIB);
    assert_int_equal(touched_bytes(others, 0), 0);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_small_buffer_on_the_gpu_is_untouched_without_a_fault),
        TEST(a_neighbour_s_fault_brings_a_buffer_along),
        TEST(the_share_follows_the_pages_that_migrated),
        TEST(advice_hides_touches),
        TEST(lost_records_hide_touches),
        TEST(another_thread_s_use_of_a_buffer_is_no_touch),
        TEST(a_thread_borrows_only_what_another_did_to_its_own_buffer),
        TEST(another_thread_s_touches_are_not_repeated_in_later_windows),
        TEST(a_thread_s_second_buffer_is_like_another_thread_s_second),
        TEST(each_turn_of_a_double_buffer_is_like_its_own_last_probe),
        TEST(a_fault_belongs_to_the_thread_that_launches_the_buffer_s_kernels)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
