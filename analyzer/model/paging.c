/* Groups the faults and migrations of managed memory into the model's fault bursts. */
#include "model/passes.h"
#include "util/address_map.h"
#include "util/order.h"
#include "util/stats.h"

#define MAX_COUNTING_NS 50000
#define CONCURRENT_KERNELS 16 /* how many recent kernels are searched for the one that faulted */

struct kernel_interval {
    struct interval time;
    uint32_t call;
};

/* Goes through the records in order of time, and through the calls and kernels along with them. */
struct paging_scan {
    struct model *model;
    GTree *buffers; /* first address -> the managed buffer that was allocated there last */
    GArray *kernels;
    guint next_buffer, next_kernel, next_call;
    uint32_t *following; /* for each call: the next call of its thread, or NONE */
    uint32_t *launcher;  /* for each buffer: the thread that last gave it to a kernel, or NONE */
    struct faulting_thread {
        uint32_t last_call;
        uint32_t faulted_before; /* the call that followed its last fault */
        uint64_t served_ns;      /* when the pages of its last fault had arrived, or 0 */
    } * threads;
    GArray *pauses_ns; /* from each served_ns to the thread's next fault */
};

static uint32_t *list_following(const struct model *model)
{
    uint32_t *following = g_new(uint32_t, model->trace->calls->len);
    g_autofree uint32_t *next = new_nones(model->thread_count);
    for (uint32_t call = model->trace->calls->len; call-- > 0;) {
        uint32_t *own = &next[model_op(model, call)->thread];
        following[call] = *own;
        *own = call;
    }
    return following;
}

static GArray *list_kernels(const struct model *model)
{
    GArray *kernels = ARRAY_OF(struct kernel_interval);
    FOR_EACH(struct trace_work, work, model->trace->works)
        if (work->call != NONE && work->end_ns &&
            trace_work_shape(model->trace, work)->kind == TRACE_WORK_KERNEL)
            array_add(kernels,
                      &(struct kernel_interval){{work->start_ns, work->end_ns}, work->call});
    g_array_sort(kernels, order_by_time);
    return kernels;
}

static void add_buffer(struct paging_scan *scan, uint32_t index)
{
    const struct buffer *buffer = model_buffer(scan->model, index);
    uint64_t last = buffer->address + excess(buffer->size_bytes, 1);
    struct address_entry old;
    while (address_map_floor(scan->buffers, last, &old) && old.address >= buffer->address)
        address_map_remove(scan->buffers, old.address);
    address_map_set(scan->buffers, buffer->address, index);
}

static void pass_call(struct paging_scan *scan)
{
    const struct op *op = model_op(scan->model, scan->next_call);
    scan->threads[op->thread].last_call = scan->next_call++;
    for (uint32_t i = 0; op->shape->op == TRACE_OP_LAUNCH && i < op->operand_count; i++)
        scan->launcher[model_operand(scan->model, op, i)->buffer] = op->thread;
}

static void catch_up(struct paging_scan *scan, uint64_t time_ns)
{
    const struct model *model = scan->model;
    while (scan->next_call < model->trace->calls->len &&
           model_call(model, scan->next_call)->start_ns <= time_ns)
        pass_call(scan);
    while (scan->next_kernel < scan->kernels->len &&
           AT(scan->kernels, struct kernel_interval, scan->next_kernel)->time.start_ns <= time_ns)
        scan->next_kernel++;
    for (; scan->next_buffer < model->buffers->len &&
           model_buffer(model, scan->next_buffer)->alloc_call < scan->next_call;
         scan->next_buffer++)
        if (model_buffer(model, scan->next_buffer)->memory == TRACE_MEMORY_MANAGED)
            add_buffer(scan, scan->next_buffer);
}

/* A record gives the address of a page, and a small buffer may start in the middle of that page. */
static uint32_t find_buffer(const struct paging_scan *scan, uint64_t address)
{
    struct address_entry entry;
    if (!address_map_floor(scan->buffers, address + PAGE_BYTES - 1, &entry))
        return NONE;
    uint32_t index = (uint32_t)entry.value;
    const struct buffer *buffer = model_buffer(scan->model, index);
    return excess(address, buffer->address) < buffer->size_bytes ? index : NONE;
}

static uint32_t find_kernel(const struct paging_scan *scan, uint32_t buffer, uint64_t time_ns)
{
    uint32_t found = NONE;
    for (guint back = 1; back <= MIN(scan->next_kernel, CONCURRENT_KERNELS); back++) {
        const struct kernel_interval *kernel =
            AT(scan->kernels, struct kernel_interval, scan->next_kernel - back);
        if (kernel->time.end_ns >= time_ns &&
            op_names_buffer(scan->model, model_op(scan->model, kernel->call), buffer))
            return kernel->call;
        if (kernel->time.end_ns >= time_ns)
            found = kernel->call;
    }
    return found;
}

/* Returns the call before which the CPU took a fault, or NONE. The records name no thread. The one
 * that launches the buffer's kernels is the likeliest, if it was running its own code. */
static uint32_t find_next_call(const struct paging_scan *scan, uint32_t buffer, uint64_t time_ns)
{
    if (scan->launcher[buffer] != NONE) {
        uint32_t last = scan->threads[scan->launcher[buffer]].last_call;
        if (model_call(scan->model, last)->end_ns <= time_ns && scan->following[last] != NONE)
            return scan->following[last];
    }
    return scan->next_call < scan->model->trace->calls->len ? scan->next_call : NONE;
}

static void add_record(struct fault_burst *burst, const struct trace_paging *paging)
{
    if (paging->kind == TRACE_PAGING_PREFETCH_TO_GPU ||
        paging->kind == TRACE_PAGING_PREFETCH_TO_CPU) {
        burst->prefetched_bytes += paging->amount;
        return;
    }
    bool is_fault =
        paging->kind == TRACE_PAGING_GPU_FAULT || paging->kind == TRACE_PAGING_CPU_FAULT;
    *(is_fault ? &burst->faults : &burst->migrated_bytes) += paging->amount;
    burst->fault_groups += is_fault;
    if (!burst->time.end_ns)
        burst->time.start_ns = paging->start_ns;
    burst->time.end_ns = MAX(burst->time.end_ns, paging->end_ns);
}

/* Splits the thread's time into waits for pages, and the pauses between those. */
static void follow_thread(struct paging_scan *scan, struct fault_burst *burst,
                          const struct trace_paging *paging)
{
    struct faulting_thread *thread = &scan->threads[model_op(scan->model, burst->call)->thread];
    if (paging->kind == TRACE_PAGING_CPU_FAULT) {
        if (thread->served_ns)
            array_add(scan->pauses_ns,
                      &(double){(double)excess(paging->start_ns, thread->served_ns)});
        thread->faulted_before = burst->call;
    } else if (paging->kind != TRACE_PAGING_TO_CPU) {
        return;
    } else if (thread->served_ns && thread->faulted_before == burst->call) {
        burst->waited_ns += excess(paging->end_ns, thread->served_ns);
    }
    thread->served_ns = MAX(paging->start_ns, paging->end_ns);
}

/* Estimates what counting adds to a CPU fault. After the pages have moved, the driver wakes CUPTI.
 * If the thread's next fault follows at once, that takes nearly all of the time between the two. */
static uint64_t measure_counting(GArray *pauses_ns)
{
    if (!pauses_ns->len)
        return 0;
    return MIN(whole_number(stats_quantile(AT(pauses_ns, double, 0), pauses_ns->len, 0.25)),
               MAX_COUNTING_NS);
}

void paging_attribute(struct model *model)
{
    model->fault_bursts = ARRAY_OF(struct fault_burst);
    model->remote_maps = ARRAY_OF(struct remote_map);
    if (!model->trace->pagings->len)
        return;
    g_autoptr(GTree) buffers = address_map_new();
    g_autoptr(GArray) kernels = list_kernels(model);
    g_autoptr(GHashTable) index = index_new();
    g_autoptr(GArray) pauses_ns = ARRAY_OF(double);
    g_autofree uint32_t *following = list_following(model);
    g_autofree uint32_t *launcher = new_nones(model->buffers->len);
    g_autofree struct faulting_thread *threads =
        g_new0(struct faulting_thread, model->thread_count);
    struct paging_scan scan = {.model = model,
                               .buffers = buffers,
                               .kernels = kernels,
                               .following = following,
                               .launcher = launcher,
                               .threads = threads,
                               .pauses_ns = pauses_ns};
    FOR_EACH(struct trace_paging, paging, model->trace->pagings) {
        catch_up(&scan, paging->start_ns);
        struct fault_burst fresh = {.buffer = find_buffer(&scan, paging->address),
                                    .on_gpu = paging->kind == TRACE_PAGING_TO_GPU ||
                                              paging->kind == TRACE_PAGING_PREFETCH_TO_GPU ||
                                              paging->kind == TRACE_PAGING_GPU_FAULT};
        if (fresh.buffer != NONE && paging->kind == TRACE_PAGING_REMOTE_MAP)
            array_add(model->remote_maps, &(struct remote_map){fresh.buffer, paging->start_ns});
        if (fresh.buffer == NONE || paging->kind >= TRACE_PAGING_REMOTE_MAP)
            continue;
        fresh.call = fresh.on_gpu ? find_kernel(&scan, fresh.buffer, paging->start_ns)
                                  : find_next_call(&scan, fresh.buffer, paging->start_ns);
        struct key key = {fresh.buffer, fresh.call, fresh.on_gpu};
        struct fault_burst *burst = index_item(index, key, model->fault_bursts, &fresh);
        add_record(burst, paging);
        if (burst->call != NONE)
            follow_thread(&scan, burst, paging);
    }
    model->counting_ns = measure_counting(pauses_ns);
}
