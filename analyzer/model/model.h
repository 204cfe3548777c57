/* The program as recorded: its buffers, streams, call sites and operations. A "call" is one CUDA
 * API call, and its "work" is the kernels, copies and memsets that the GPU ran for it. A "shape" is
 * what repeats of a call have in common: the function, arguments and stack, but not the times.
 * Fields such as `call`, `site` and `buffer` are indexes into the arrays of the trace or model. */
#pragma once

#include "model/mode.h"
#include "preload/format/plan_format.h"
#include "trace/trace.h"

#define SITE_FRAMES 3

struct site_frame {
    struct source_place place;
    const char *module; /* empty if unknown */
    uint64_t offset;
};

/* The library through which the user's line reached CUDA. It decides what the user can change. */
enum framework {
    FRAMEWORK_NONE,   /* the line calls the CUDA runtime, or its stack does not tell */
    FRAMEWORK_DRIVER, /* it calls the driver API */
    FRAMEWORK_PYTORCH,
    FRAMEWORK_CUPY,
    FRAMEWORK_JAX,
    FRAMEWORK_NUMBA,
    FRAMEWORK_THRUST,
    FRAMEWORK_KOKKOS,
    FRAMEWORK_OPENCV,
    FRAMEWORK_RMM,
    FRAMEWORK_OTHER, /* any other Python package, or one of NVIDIA's libraries */
    FRAMEWORK_COUNT
};

/* Whether the user's code can make the CUDA calls itself, so that advice in CUDA's words can be
 * followed. */
static inline bool framework_has_cuda_api(enum framework framework)
{
    return framework == FRAMEWORK_NONE || framework == FRAMEWORK_DRIVER ||
           framework == FRAMEWORK_THRUST;
}

/* A site is where the user's code made a call: that line, then the lines that called it. */
struct site {
    uint32_t number;  /* its index in model->sites */
    const char *call; /* the runtime API's name */
    bool in_library;  /* one of NVIDIA's, such as cuBLAS, made the call for that line */
    bool is_python;
    enum framework framework;
    bool is_last_python_line; /* the thread ran no Python, so these are the program's last Python
                                 lines */
    uint32_t frame_count;
    struct site_frame frames[SITE_FRAMES];
};

/* The frames by which a plan file identifies a site: the user's, in files that have a build id. */
struct plan_frames {
    uint32_t frame_count;
    struct trace_frame frames[PLAN_MAX_FRAMES];
};

/* Whether the program itself made the call, and not a library or a framework on its behalf. */
static inline bool site_is_own(const struct site *site)
{
    return !site->in_library && !site->is_python && framework_has_cuda_api(site->framework) &&
           (site->frames[0].place.line || !site->frame_count ||
            !strstr(site->frames[0].module, ".so"));
}

struct buffer {
    enum trace_memory memory; /* TRACE_MEMORY_HOST means pageable memory */
    enum mode mode;
    enum backing backing; /* of pageable memory; unknown if only small copies used it */
    uint64_t flags, address, size_bytes;
    uint32_t device;
    uint32_t site;                  /* of its allocation, or else of its first use */
    uint32_t alloc_call, free_call; /* NONE if that call was not recorded */
    uint32_t reset_call;            /* the device reset that freed the buffer, or NONE */
    uint32_t last_use;              /* the last copy, memset or launch that used it, or NONE */
    bool in_kernel, copied, prefetched;
    bool may_be_polled; /* the CPU may signal a running kernel through it, or the other way round */

    /* The first call after pageable memory was seen to be freed, or NONE. It is the number of
     * calls if none follows. */
    uint32_t freed_before_call;

    /* Pageable buffers whose addresses overlap or touch, as those of successive lives do, lie in
     * one area. It is named by its first buffer. Any other buffer is an area by itself. */
    uint32_t area;
    uint64_t area_bytes;
};

/* False if a pageable buffer is known to be something that must not be page-locked or replaced. */
static inline bool buffer_may_be_heap(const struct buffer *buffer)
{
    return buffer->backing == BACKING_HEAP || buffer->backing == BACKING_UNKNOWN;
}

static inline uint32_t buffer_end_call(const struct buffer *buffer)
{
    return MIN(buffer->free_call, buffer->reset_call);
}

/* Whether the buffer was allocated and has not been freed. */
static inline bool buffer_is_live(const struct buffer *buffer)
{
    return buffer->alloc_call != NONE && buffer_end_call(buffer) == NONE;
}

struct stream {
    uint32_t device;
    bool is_legacy, is_non_blocking;
    bool is_assumed; /* its creation was not recorded, so its GPU and flags are guesses */
};

/* An operand is the piece of a buffer that a call reads, writes, allocates or frees. Its span runs
 * from its first byte to its last, and so includes the gaps between the rows of a 2D copy. A kernel
 * is only given a pointer, so there the span is an estimate; see kernel_extents.h. */
struct operand {
    uint32_t buffer;
    bool on_host; /* the call named it as host memory, which matters for managed memory */
    uint64_t offset, size_bytes, span_bytes, row_bytes;
};

/* Whether the operand is one run of bytes, with no gaps between rows. */
static inline bool operand_is_flat(const struct operand *operand)
{
    return operand->span_bytes == operand->size_bytes;
}

static inline bool operands_overlap(const struct operand *a, const struct operand *b)
{
    return a->buffer == b->buffer && a->offset < b->offset + MAX(b->span_bytes, 1) &&
           b->offset < a->offset + MAX(a->span_bytes, 1);
}

/* A transfer is a copy, in either direction, between host memory and plain device memory. */
struct transfer {
    bool is_upload;
    enum mode mode;                      /* of the host buffer */
    const struct operand *host, *device; /* in a batch copy, those of its first copy */
    uint64_t bytes;
};

/* Whether a 2D or 3D copy lays its rows out differently on the two sides. One buffer then cannot
 * stand for both. */
static inline bool operands_repack(const struct operand *a, const struct operand *b)
{
    return a->span_bytes != b->span_bytes;
}

/* When a copy's call returns to its thread. */
enum copy_return {
    RETURNS_AT_ONCE,
    RETURNS_WHEN_STAGED, /* once the data is in the driver's pinned buffer, before it arrives */
    RETURNS_WHEN_DONE,
};

/* Why a call blocks its thread. */
enum blocking {
    BLOCKING_NONE,
    BLOCKING_SYNC_COPY,
    BLOCKING_PAGEABLE_COPY, /* an async copy, which blocks because its memory is pageable */
    BLOCKING_MEMSET,        /* of page-locked or managed memory, by a call that takes no stream */
    BLOCKING_ALLOC,
    BLOCKING_FREE,
    BLOCKING_SYNC,
};

/* An op (operation) is a call's shape with its addresses resolved to buffers, and its handles to
 * streams and events. Repeats of a call share one op until a buffer or a stream comes or goes. */
struct op {
    const struct trace_shape *shape;
    uint32_t site, stream, event, thread;  /* each numbered from 0; the event may be NONE */
    uint32_t first_operand, operand_count; /* a copy has pairs: destination, source */
    bool is_outside; /* the call was made while recording was off, or in an earlier part */
    bool ran;        /* the call succeeded, is not outside, and was not captured into a graph */
    bool waits_for_device; /* it is a free that first waits for all of the GPU's work */
    enum blocking blocking;
    enum copy_return copy_return;
    struct transfer transfer; /* its bytes are 0 if the op is no transfer */
};

/* The faults and migrations of one managed buffer during one kernel, or before one call. */
struct fault_burst {
    uint32_t buffer;
    uint32_t call; /* NONE if no recorded kernel was running, or no call followed */
    bool on_gpu;
    uint64_t faults, fault_groups, migrated_bytes, prefetched_bytes;
    uint64_t waited_ns;   /* by the CPU, from each of its faults until the pages had arrived */
    struct interval time; /* from the first fault or migration to the last, without prefetches */
};

/* The driver stopped migrating pages of a managed buffer, and let one side use them where they are.
 */
struct remote_map {
    uint32_t buffer;
    uint64_t time_ns;
};

/* How far the run has got, as its calls are gone through in order. */
struct run_clock {
    uint64_t reached_ns; /* the latest end of any call so far */
    bool has_begun;
};

struct model {
    struct trace *trace;
    GArray *sites, *buffers, *streams, *ops, *operands, *fault_bursts, *remote_maps;
    struct site_finder *site_finder;
    GArray *stack_plan_frames; /* for each stack of the trace */
    uint32_t event_count, thread_count;
    uint64_t resident_threads[TRACE_MAX_DEVICES]; /* that each GPU holds at once; 0 if unknown */
    bool has_one_copy_engine[TRACE_MAX_DEVICES];
    bool sees_host_frees;    /* each life of a large pageable buffer is a buffer of its own */
    uint64_t counting_ns;    /* the time that CUPTI's counting added to each CPU fault */
    struct touches *touches; /* NULL unless the recording is deep */
    bool *is_probed;         /* for each call: whether a probe delayed its work; NULL unless deep */
    uint32_t *call_ops;      /* for each call: the index of its op */
    bool *is_polling;  /* for each call: whether it is a failed query in a loop that polls until the
                          GPU is done; such a loop is one wait, not CPU time */
    uint64_t *wait_ns; /* for each call: how long it waited for earlier GPU work */
    GArray *unrecorded; /* the intervals in which recording was off, or NULL */

    /* The run: from the first allocation to the last call that uses memory or the GPU. */
    uint32_t first_call, end_call;
    /* Kernels or graphs with unknown arguments ran, and there is memory that they could share with
     * the CPU. Before CUDA 12.4, the driver tells no kernel's arguments. */
    bool has_hidden_sharing;
    uint64_t part_ns; /* how much of run_ns lies in this part of the trace */

    /* A long trace is read in parts. These fields, and the sites, cover all the parts so far. */
    uint64_t run_ns;  /* without the time for setting up contexts, and without memspy's own */
    bool has_timings; /* most of the GPU's work is timed */
    struct run_counts {
        uint64_t launches, untimed_launches, partial_calls;
        struct run_clock clock;
        uint64_t trailing_ns; /* time that joins the run if another use of memory follows */
        bool has_work, has_timed_work, has_graphs, has_pagings;
    } counts;

    struct ordering {
        const char *hidden_by; /* the first call that made ordering unknown, or NULL */
        uint64_t created_contexts[TRACE_MAX_DEVICES]; /* the live one from cuCtxCreate, or 0 */
        bool has_primary_context;
    } ordering;

    GPtrArray *notes; /* sentences for the user on what the recording lacks */
};

/* The model refers to the trace, and adds symbols to it. */
struct model *model_build(struct trace *trace);
void model_free(struct model *model);

/* Reads the next part of a long trace, and rebuilds the model for that part. */
bool model_advance(struct model *model, GError **error);

/* Returns `reached_ns` plus the time for which recording was off between it and the call. */
uint64_t model_skip_unrecorded(const struct model *model, uint64_t reached_ns, uint32_t call);

/* Moves the clock past the call, and returns the time that this adds to the run: the gap before the
 * call, and the call. Calls of different threads overlap, and each moment counts once, for the
 * first call to cover it. */
struct interval model_advance_clock(const struct model *model, struct run_clock *clock,
                                    uint32_t call);

/* The times in which any thread was in a probe, as a set of interval_set.h. The caller frees it. */
GArray *model_probe_times(const struct model *model);

/* Whether the buffer is allocated, used and freed only in this part of a full recording. */
bool model_sees_whole_life(const struct model *model, const struct buffer *buffer);

/* Whether the trace shows everything that orders the GPU's work. If not, any wait may be needed. */
bool model_knows_all_ordering(const struct model *model);

/* Whether work that this part of the trace lacks may have been issued just before the call. */
bool model_follows_unseen_calls(const struct model *model, uint32_t call);

enum direction {
    H2D,
    D2H,
    D2D,
    H2H,
    H2ARRAY,
    ARRAY2H,
    DIRECTION_COUNT
};

const char *direction_name(enum direction direction);
enum direction direction_between(enum trace_memory to, enum trace_memory from);
enum direction model_direction(const struct model *model, const struct operand *pair);

/* CUDA's rule for whether a copy blocks. `is_pageable` is true if either side is pageable. */
enum copy_return copy_return_of(enum direction direction, bool is_async, bool is_pageable,
                                uint64_t bytes);

static inline bool direction_crosses_bus(enum direction direction)
{
    return direction != D2D && direction != H2H;
}

static inline bool direction_is_upload(enum direction direction)
{
    return direction == H2D || direction == H2ARRAY;
}

/* The mode's name, or for memory that only the GPU uses, its kind. */
const char *buffer_kind_name(const struct buffer *buffer);

/* "heap", "stack", "private-file", "shared-file", "shared-memory", "read-only" or "unknown". */
const char *backing_name(enum backing backing);

/* "kernel", "memset" or the direction's name. */
const char *work_kind_name(const struct trace_work_shape *work);

/* The bytes that the op copies, sets, prefetches, allocates or frees; 0 for other ops. */
uint64_t model_op_bytes(const struct model *model, const struct op *op);

/* Why the call blocks its thread, in words; NULL if it does not block, or did not run. */
const char *model_why_blocking(const struct model *model, const struct op *op);

/* The GPU of the run's first copy or kernel. */
uint32_t model_main_device(const struct model *model);

/* How many CPUs the process was allowed to run on. A trace that does not say may have had any
 * number, and gives UINT64_MAX. */
uint64_t model_cpu_count(const struct model *model);

/* The page faults of a copy of that size; 0 if they are too few to show that its host memory was
 * new, or were not counted. */
uint64_t count_new_page_faults(const struct model *model, uint32_t call, uint64_t bytes);

/* The NUMA node of page-locked memory, or -1. */
double model_memory_node(const struct model *model, const struct buffer *buffer);

/* Pageable uploads up to this size are staged at once, and pinning them gains nothing. */
#define STAGED_BYTES ((uint64_t)PLAN_STAGED_BYTES)

/* Whether this much of the run is worth the user's attention. */
static inline bool time_is_notable(uint64_t time_ns, uint64_t run_ns)
{
    return (double)time_ns >= NOTABLE_RUN_SHARE * (double)run_ns;
}

static inline const struct trace_call *model_call(const struct model *model, uint32_t call)
{
    return AT(model->trace->calls, struct trace_call, call);
}

static inline const struct op *model_op(const struct model *model, uint32_t call)
{
    return AT(model->ops, struct op, model->call_ops[call]);
}

/* Fills in the call's transfer, and returns false if the call is no transfer. */
static inline bool model_transfer(const struct model *model, uint32_t call,
                                  struct transfer *transfer)
{
    *transfer = model_op(model, call)->transfer;
    return transfer->bytes;
}

static inline const struct operand *model_operand(const struct model *model, const struct op *op,
                                                  uint32_t i)
{
    return AT(model->operands, struct operand, op->first_operand + i);
}

static inline struct buffer *model_buffer(const struct model *model, uint32_t buffer)
{
    return AT(model->buffers, struct buffer, buffer);
}

static inline const struct stream *model_stream(const struct model *model, uint32_t stream)
{
    return AT(model->streams, struct stream, stream);
}

static inline const struct site *model_site(const struct model *model, uint32_t site)
{
    return site == NONE ? NULL : AT(model->sites, struct site, site);
}

static inline uint64_t model_call_ns(const struct model *model, uint32_t call)
{
    return model_call(model, call)->end_ns - model_call(model, call)->start_ns;
}

/* The call's duration without its wait for earlier GPU work. */
static inline uint64_t model_active_ns(const struct model *model, uint32_t call)
{
    return model_call_ns(model, call) - model->wait_ns[call];
}

/* Whether the work counts in totals. If correlation records may be missing, work without a call may
 * belong to a call that is counted already, so it is left out. */
static inline bool model_counts_work(const struct model *model, const struct trace_work *work)
{
    return work->call != NONE || trace_work_shape(model->trace, work)->in_graph ||
           (model->trace->has_correlations && trace_is_complete(model->trace));
}

/* Whether the work is a copy whose buffers no call names: one inside a graph or a library, or one
 * that ran although its call returned an error. */
static inline bool model_is_unnamed_copy(const struct model *model, const struct trace_work *work)
{
    const struct op *op = work->call == NONE ? NULL : model_op(model, work->call);
    return trace_work_shape(model->trace, work)->kind == TRACE_WORK_COPY &&
           !(op && op->ran && op->shape->op == TRACE_OP_COPY) && model_counts_work(model, work);
}

/* Whether a probe delayed the call's work. The call may be NONE. */
static inline bool model_is_probed(const struct model *model, uint32_t call)
{
    return model->is_probed && call != NONE && model->is_probed[call];
}

/* Whether one of the call's operands lies in the buffer. */
static inline bool op_names_buffer(const struct model *model, const struct op *op, uint32_t buffer)
{
    for (uint32_t i = 0; i < op->operand_count; i++)
        if (model_operand(model, op, i)->buffer == buffer)
            return true;
    return false;
}

/* Whether the call is a copy that returns only once its stream is done. A copy of another GPU's
 * memory may run there, and need not wait for this GPU's streams. */
static inline bool op_copy_awaits_stream(const struct model *model, const struct op *op)
{
    return op->copy_return == RETURNS_WHEN_DONE &&
           (!op->transfer.bytes ||
            model_buffer(model, op->transfer.device->buffer)->device == op->shape->device);
}

static inline bool op_has_hidden_arguments(const struct op *op)
{
    return op->shape->op == TRACE_OP_GRAPH_LAUNCH ||
           (op->shape->op == TRACE_OP_LAUNCH && op->shape->flags & TRACE_CALL_PARTIAL);
}

/* Whether the driver told no kernel's arguments, so that a deeper recording would not either. */
static inline bool model_lacks_all_arguments(const struct model *model)
{
    return model->counts.launches && model->counts.partial_calls >= model->counts.launches &&
           !model->trace->watch;
}

/* Whether both the CPU and kernels can address it. */
static inline bool buffer_can_be_shared(const struct buffer *buffer)
{
    return buffer->memory == TRACE_MEMORY_PINNED || buffer->memory == TRACE_MEMORY_REGISTERED ||
           buffer->memory == TRACE_MEMORY_MANAGED;
}

/* Whether the call's work may use memory that its operands do not name. */
static inline bool op_has_unknown_operands(const struct op *op)
{
    return !op->operand_count || op->shape->flags & TRACE_CALL_PARTIAL;
}

static inline bool op_is_async(const struct op *op)
{
    return op->shape->flags & TRACE_CALL_ASYNC;
}

static inline bool op_is_sync(const struct op *op)
{
    enum trace_op kind = op->shape->op;
    return kind == TRACE_OP_STREAM_SYNC || kind == TRACE_OP_EVENT_SYNC ||
           kind == TRACE_OP_DEVICE_SYNC;
}

static inline bool op_is_query(const struct op *op)
{
    return op->shape->op == TRACE_OP_STREAM_QUERY || op->shape->op == TRACE_OP_EVENT_QUERY;
}

/* cudaEventElapsedTime fails unless its events have completed. */
static inline bool op_reads_event_times(const struct op *op)
{
    return op->shape->op == TRACE_OP_OTHER &&
           strcmp(op->shape->driver_name, "cuEventElapsedTime") == 0;
}

static inline bool op_begins_capture(const struct op *op)
{
    return op->shape->op == TRACE_OP_OTHER &&
           g_str_has_prefix(op->shape->driver_name, "cuStreamBegin");
}

static inline bool op_ends_capture(const struct op *op)
{
    return op->shape->op == TRACE_OP_OTHER &&
           g_str_has_prefix(op->shape->driver_name, "cuStreamEndCapture");
}

/* Whether the call becomes a node or an edge of the graph that its thread is capturing. */
static inline bool op_joins_capture(const struct op *op)
{
    enum trace_op kind = op->shape->op;
    return (trace_op_makes_work(kind) && op->shape->flags & TRACE_CALL_CAPTURED) ||
           kind == TRACE_OP_EVENT_RECORD || kind == TRACE_OP_STREAM_WAIT;
}

static inline bool op_is_reset(const struct op *op)
{
    return op->shape->op == TRACE_OP_UNLOAD && !op->shape->result &&
           strcmp(op->shape->driver_name, "cuDevicePrimaryCtxReset") == 0;
}

/* Setting up and unloading contexts costs the same in every mode, so no figure includes it. */
static inline bool op_is_setup(const struct op *op)
{
    return op->shape->op == TRACE_OP_CONTEXT || op->shape->op == TRACE_OP_UNLOAD;
}
