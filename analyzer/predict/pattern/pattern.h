/* The program with the memory mode taken out: which data the CPU and the GPU hand each other, in
 * what order, and with what time between. doc/replay.md gives the method. */
#pragma once

#include "machine/profile/profile.h"
#include "predict/pattern/measured_kernels.h"

#define STEP_MAX_SPANS 8
#define SEGMENT_MAX_STEPS 256
#define PATTERN_MAX_THREADS 32
#define LEGACY_STREAM 0       /* of the pattern's main GPU */
#define BUS_NS_PER_BYTE 0.025 /* roughly, for a kernel on mapped memory */
/* The time in each gap that the CUDA runtime may take, with caches emptied by a copy. */
#define STEP_OVERHEAD_NS 20000

/* The host or device side of host-device copies; no other memory depends on the mode. A mapped or
 * managed buffer counts as a device side, and gets an invented host buffer as its partner. */
struct pattern_buffer {
    uint32_t source; /* in the model, which only holds until the next part of the trace is read */
    uint32_t site;   /* of its allocation, or else of its first use */
    uint32_t gpu;    /* that holds it, or that a host buffer is first copied to or from */
    uint64_t size_bytes;
    uint64_t
        count; /* of the program's buffers that it stands for; 0 if an earlier part counts it */
    enum mode mode; /* as recorded; MODE_DEVICE on the device's side */
    /* A device buffer can be replaced by memory that the CPU shares. For a host buffer: all of its
     * device buffers can be, which makes the host buffer unnecessary. */
    bool can_share;
    bool keeps_mode; /* a mapped file or the like, which the program cannot allocate otherwise */
    /* It is not from a plain cudaMalloc or the like. The recorded time to allocate and free it is
     * in the gaps, and stands for that in its recorded mode. */
    bool keeps_recorded_cost;
    bool is_carried;  /* from an earlier part of the trace, which has the cost of allocating it */
    bool is_inferred; /* no recorded call allocated it */
    bool
        is_prefilled; /* its pages were touched before the run began, or before it was registered */
    bool has_huge_pages;      /* as NumPy's large arrays do */
    bool is_in_graph;         /* a graph copies it */
    bool has_other_gpus;      /* more than one GPU uses it */
    bool is_inferred_realloc; /* pageable, and assumed to be new at an old address */
    /* It follows another host buffer in copies with the same device memory. A mode that shares
     * memory must then allocate it too, since only the first can be the device buffer itself. */
    bool is_successor;
    bool uploaded, downloaded;
    enum mode shared_as; /* the recorded mode of a shared buffer and its partner, or NO_MODE */
    uint32_t partner;
    uint32_t group; /* of buffers that change their mode together */
};

struct span {
    uint32_t buffer;
    uint64_t offset, size_bytes;
};

static inline bool spans_overlap(struct span a, struct span b)
{
    return a.buffer == b.buffer && a.offset < b.offset + b.size_bytes &&
           b.offset < a.offset + a.size_bytes;
}

/* The smallest span around both; `hull` may be empty. */
static inline struct span spans_hull(struct span hull, struct span added)
{
    uint64_t start = hull.size_bytes ? MIN(hull.offset, added.offset) : added.offset;
    uint64_t end = MAX(hull.offset + hull.size_bytes, added.offset + added.size_bytes);
    return (struct span){added.buffer, start, end - start};
}

/* Device memory that GPU work may touch. */
struct kernel_span {
    struct span span;
    bool reads, writes;
    /* These are measured in a trial; copies and memsets also set the first. */
    bool is_surely_written;
    float mapped_ns;                      /* the kernel's extra time with this span mapped */
    uint64_t extent_bytes, touched_bytes; /* from the span's start; 0 if unknown */
};

/* The CPU may write what is about to be uploaded, and may read what was downloaded. */
struct access {
    struct span host, device;
    bool writes;
    bool is_certain; /* a first write or a last read, which takes place even with no time for it */
    bool is_probed;  /* a probe saw the CPU make this access */
    uint32_t pages;  /* if not 0, one word is touched in this many evenly spaced pages */
};

/* The bytes that one pass over the access brings into the CPU's cache. */
static inline double access_bytes(const struct access *access)
{
    return access->pages ? (double)CACHE_LINE_BYTES * access->pages
                         : (double)access->host.size_bytes;
}

enum step_kind {
    STEP_PAUSE, /* only its gap */
    STEP_ALLOC,
    STEP_FREE,
    STEP_UPLOAD,
    STEP_DOWNLOAD,
    STEP_KERNEL, /* also graphs, memsets, and copies that no mode changes */
    STEP_RECORD,
    STEP_WAIT_EVENT,
    STEP_SYNC_STREAM,
    STEP_SYNC_EVENT,
    STEP_SYNC_DEVICE,
};

/* A gap of CPU time, with the CPU's accesses in it, and then one CUDA call. */
struct step {
    enum step_kind kind;
    uint32_t site, stream, event;
    bool ends_segment;

    /* Threads are numbered from 0 in each segment. A step begins when its thread is free, and this
     * many of the segment's first steps are done. */
    uint8_t thread;
    bool is_beside_threads; /* its segment has several */
    uint32_t after;

    uint64_t gap_ns;
    uint64_t faults_ns; /* for which the CPU waited for managed pages, in addition to the gap */
    uint32_t call;      /* of the model, before which the gap ends; 0 for a step that was added */
    uint32_t window;    /* the window (see model/touches.h) that the gap is in, or NONE */
    uint64_t busy_ns;   /* how much of the gap the GPU could still be working for, in any mode */
    uint32_t first_access, access_count;
    /* The streams that the gap's writes must wait for in a mode whose copies do not block, and in a
     * mode that has no copies. NONE if there is no need. */
    uint32_t copy_hazard, kernel_hazard;

    /* Allocations and frees */
    uint32_t buffer;
    bool is_untimed; /* replaces a step that folding left out, or frees a leak */

    /* Copies. The spans of a pitched copy are larger than size_bytes. */
    struct span host, device;
    uint64_t size_bytes, row_bytes;
    bool is_blocking;
    bool is_first_copy; /* of most of these host addresses */
    bool is_batched,
        has_next_in_batch; /* one call made it together with others, and the next step */

    /* Kernels */
    uint32_t first_span, span_count;
    uint64_t duration_ns, threads;
    bool is_exact;       /* a copy or memset: it touches all of its spans once */
    bool is_measured;    /* timed in a trial; duration_ns is for device memory */
    float all_mapped_ns; /* if measured: the extra time with all spans mapped */
    bool ran_on_mapped;  /* not measured, and duration_ns is for mapped memory */
    float remote_ns; /* its extra time in the recording, where the driver left managed pages on the
                        host */
};

/* The rows of a pitched copy, or 0 for a flat one. The slices of a 3D copy count as more rows. */
static inline uint64_t step_rows(const struct step *step)
{
    bool has_gaps = MAX(step->host.size_bytes, step->device.size_bytes) != step->size_bytes;
    return has_gaps && step->row_bytes ? step->size_bytes / step->row_bytes : 0;
}

/* Steps that begin and end with the GPU idle, so that their time can be measured apart. */
struct segment {
    uint32_t first_step, step_count, thread_count;
    double weight; /* how many of the program's segments it stands for */
};

/* The recorded program's own times, in the terms of the pattern. */
struct recorded_times {
    double run_ns; /* less memspy's own cost */
    double gaps_ns;
    double lifetimes_ns;  /* in the calls that allocation and free steps stand for */
    double transfers_ns;  /* each in its call or on the GPU, whichever took longer */
    double kernels_ns;    /* with their page faults */
    double cpu_faults_ns; /* that the gaps leave out */
};

struct pattern_request {
    const struct profile *profile; /* of the recorded machine; may be NULL */
    const struct profile
        *report_profile; /* that the report takes tracing costs from; may be NULL */
    const struct measured_kernels *measured; /* may be NULL; used to build and unfold */
    /* If the program uses a GPU whose number is not below this, only the busiest is kept. */
    uint32_t gpu_count;
    void (*progress)(const struct model *model); /* called after each part; may be NULL */
};

struct pattern {
    const struct model *model;
    struct pattern_request request;
    uint32_t device;    /* the main GPU, to which most bytes are copied */
    bool has_only_main; /* the other GPUs' calls are part of the gaps */
    GArray *gpus;       /* the recorded numbers of those that the steps use, the main one first */
    double memory_rate; /* of the recorded GPU, in bytes per ns */
    GArray *buffers, *steps, *spans, *accesses, *segments;
    GArray *streams; /* struct stream; the first is LEGACY_STREAM */
    uint32_t event_count, group_count;

    double bytes_by_mode[MODE_COUNT];
    enum mode recorded_mode; /* of most of the bytes */
    bool is_mixed, has_inferred_reallocs;
    bool is_measured;            /* what kernels and the CPU touch needs no guess */
    bool touches_during_kernels; /* a probe saw the CPU use buffers while kernels ran */
    const char *divergence;      /* why some buffers cannot be shared, or NULL */
    uint64_t unfolded_steps;
    double idle_ns; /* CPU time in folded segments that the kept ones do not show */
    struct recorded_times recorded;
    GPtrArray *notes;
};

/* Advances the model from its trace's first part to the last, and folds each part as it comes. So
 * the memory that this takes follows the pattern's size, and not the trace's. */
struct pattern *pattern_build(struct model *model, const struct pattern_request *request,
                              GError **error);

/* Builds the pattern again without folding. The trace must have one part, and the measured kernels
 * must still exist. */
struct pattern *pattern_unfold(const struct pattern *folded);
void pattern_free(struct pattern *pattern);

/* Makes large pageable copies block in every mode, as a plan does. Returns false if all did. */
bool pattern_keep_copies_blocking(struct pattern *pattern);

/* Threads pass their gaps side by side, so the thread with the most sets the segment's time. */
double steps_longest_gaps_ns(const struct step *steps, uint32_t count);

/* A rough time for the step in a slow mode. It only decides how much to replay. */
double step_rough_ns(const struct pattern *pattern, const struct step *step);
double segment_rough_ns(const struct pattern *pattern, const struct segment *segment);

/* A measured kernel's extra time when the spans whose bits are set in `mask` are mapped. */
double step_mapped_ns(const struct pattern *pattern, const struct step *step, uint32_t mask);

double step_span_bytes(const struct pattern *pattern, const struct step *step);

static inline struct step step_new(enum step_kind kind)
{
    return (struct step){.kind = kind,
                         .site = NONE,
                         .window = NONE,
                         .event = NONE,
                         .buffer = NONE,
                         .copy_hazard = NONE,
                         .kernel_hazard = NONE};
}

static inline struct step *pattern_step(const struct pattern *pattern, uint32_t step)
{
    return AT(pattern->steps, struct step, step);
}

static inline struct pattern_buffer *pattern_buffer(const struct pattern *pattern, uint32_t buffer)
{
    return AT(pattern->buffers, struct pattern_buffer, buffer);
}

static inline const struct stream *pattern_stream(const struct pattern *pattern, uint32_t stream)
{
    return AT(pattern->streams, struct stream, stream);
}

/* The name of the main GPU, or NULL if the trace lacks it. */
static inline const char *pattern_gpu_name(const struct pattern *pattern)
{
    return trace_gpu_fact(pattern->model->trace, pattern->device, "name");
}

/* A wait for a whole GPU is in that GPU's legacy stream. */
static inline uint32_t step_gpu(const struct pattern *pattern, const struct step *step)
{
    return pattern_stream(pattern, step->stream)->device;
}

static inline struct access *step_access(const struct pattern *pattern, const struct step *step,
                                         uint32_t i)
{
    return AT(pattern->accesses, struct access, step->first_access + i);
}

static inline struct kernel_span *step_span(const struct pattern *pattern, const struct step *step,
                                            uint32_t i)
{
    return AT(pattern->spans, struct kernel_span, step->first_span + i);
}

static inline bool step_is_copy(const struct step *step)
{
    return step->kind == STEP_UPLOAD || step->kind == STEP_DOWNLOAD;
}

static inline bool step_is_lifetime(const struct step *step)
{
    return step->kind == STEP_ALLOC || step->kind == STEP_FREE;
}

static inline bool step_is_work(const struct step *step)
{
    return step_is_copy(step) || step->kind == STEP_KERNEL;
}

/* Whether the CPU waits for the GPU here in every mode. Shared modes drop an upload's wait. */
static inline bool step_is_sync(const struct step *step)
{
    return step->kind >= STEP_SYNC_STREAM || (step->kind == STEP_DOWNLOAD && step->is_blocking);
}
