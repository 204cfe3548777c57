/* The passes of pattern_build, and what they share. */
#pragma once

#include "model/touches.h"
#include "predict/pattern/graphs.h"
#include "predict/pattern/pattern.h"

static inline struct touch pattern_touch(const struct pattern *pattern, uint32_t window,
                                         uint32_t buffer)
{
    return touches_find(pattern->model, window, pattern_buffer(pattern, buffer)->source);
}

/* What the earlier parts of a trace leave to the next. */
struct earlier_parts {
    GHashTable *launched; /* the kernels and graphs whose code is loaded */
    GArray *host_ranges;  /* the addresses that the last part's inferred buffers had, as an interval
                             set */
    GHashTable *counted;  /* the live allocations that their patterns had */
    const struct pattern *pattern; /* of all of them, or NULL */
};

struct pattern *pattern_new(const struct model *model, const struct pattern_request *request);

/* Adds a note unless the pattern has it already. */
void pattern_note(struct pattern *pattern, const char *format, ...) G_GNUC_PRINTF(2, 3);

static inline bool pattern_has_gpu(const struct pattern *pattern, uint32_t gpu)
{
    return pattern->has_only_main ? gpu == pattern->device : gpu < pattern->request.gpu_count;
}

static inline bool op_has_stream(const struct op *op)
{
    enum trace_op kind = op->shape->op;
    return trace_op_makes_work(kind) || kind == TRACE_OP_EVENT_RECORD ||
           kind == TRACE_OP_STREAM_WAIT || kind == TRACE_OP_STREAM_SYNC ||
           kind == TRACE_OP_STREAM_QUERY;
}

/* The GPU whose stream gets the op's work, or that the op waits for. */
static inline uint32_t op_gpu(const struct model *model, const struct op *op)
{
    return op_has_stream(op) ? model_stream(model, op->stream)->device : op->shape->device;
}

/* Adds a GPU's number to a list that lacks it. */
void gpus_add(GArray *gpus, uint32_t gpu);

/* The least time that it can take to touch this much new memory on the recorded machine. */
double pattern_least_first_touch_ns(const struct pattern *pattern, uint64_t bytes);

/* Picks the GPUs and the buffers. Returns each model buffer's index in the pattern, or NONE. */
uint32_t *pattern_choose_buffers(struct pattern *pattern, const struct graphs *graphs,
                                 struct earlier_parts *earlier);

/* Sets the recorded mode from `bytes_by_mode`. */
void pattern_name_mode(struct pattern *pattern);

/* Whether this copy is between two of the pattern's buffers. */
bool pattern_has_pair(const struct pattern *pattern, const uint32_t *buffer_of,
                      const struct operand *pair);

/* Returns the GPU time of each call that went to page faults which the pattern replays apart. Only
 * a deep trace does that, and a kernel with a trial has its time without them already. */
uint64_t *pattern_gpu_faults_ns(const struct pattern *pattern);

/* Returns the GPU time of each call, less those faults and any time queued behind a kernel. */
uint64_t *pattern_gpu_work_ns(const struct pattern *pattern, const uint64_t *faults_ns);

/* What the CPU's faults in managed memory added to a gap. */
struct cpu_faults {
    uint64_t counting_ns;
    uint64_t waited_ns; /* for pages of the pattern's buffers */
};

/* Returns those of the gap before each call. */
struct cpu_faults *pattern_cpu_faults(const struct model *model, const uint32_t *buffer_of);

/* Returns, for each thread of the model, the thread of the pattern that makes its calls. */
uint8_t *pattern_choose_threads(struct pattern *pattern);

void pattern_add_steps(struct pattern *pattern, const uint32_t *buffer_of,
                       const struct graphs *graphs, GHashTable *launched);
void pattern_infer_reallocs(struct pattern *pattern);
void pattern_derive_copies(struct pattern *pattern);
void pattern_group_buffers(struct pattern *pattern);
void pattern_find_successors(struct pattern *pattern);
void pattern_rule_out_sharing(struct pattern *pattern);
void pattern_assign_accesses(struct pattern *pattern);
void pattern_find_first_touches(struct pattern *pattern);

/* Allocates each buffer before its first use and frees it after its last. Steps that this adds to a
 * folded pattern are untimed. */
void pattern_fit_lifetimes(struct pattern *pattern, bool is_folded);

/* Keeps a few segments of each kind. It can fold a folded pattern further. */
void pattern_fold(struct pattern *pattern);

/* Marks the buffers that an earlier part had, and notes this part's for the next. */
void pattern_follow_buffers(struct pattern *pattern, const uint32_t *buffer_of,
                            struct earlier_parts *earlier);

/* Moves a later part of the trace into the pattern, and frees that part. */
void pattern_append(struct pattern *pattern, struct pattern *part);

/* Drops the spans, accesses, streams and events that no step uses. Buffers that no step uses are
 * merged by site, since advice still counts them. */
void pattern_compact(struct pattern *pattern);

/* Lists the GPUs, and sets which buffers several of them use. */
void pattern_find_gpus(struct pattern *pattern);

/* Numbers the threads of each segment, and sets what their steps must wait for. */
void pattern_order_threads(struct pattern *pattern);

/* Calls `visit` with the address of each buffer number in the step, its spans and its accesses. */
void step_visit_buffers(const struct pattern *pattern, struct step *step,
                        void (*visit)(void *data, uint32_t *buffer), void *data);

void pattern_find_hazards(struct pattern *pattern);

/* Replaces the steps, and cuts them into segments at each `ends_segment`. Existing segments keep
 * their weights. */
void pattern_set_steps(struct pattern *pattern, GArray *steps);

/* A step to add next to the existing step `anchor`. */
struct insertion {
    uint32_t anchor;
    struct step step;
};

/* Orders insertions by anchor. At one anchor, uploads follow downloads and frees follow
 * allocations. */
int insertion_compare(gconstpointer a, gconstpointer b);

struct span_finder {
    struct pattern *pattern;
    const uint32_t *buffer_of;
    uint32_t recent[STEP_MAX_SPANS]; /* the live device buffers last copied, newest first */
    uint32_t recent_count;
};

/* Updates the recently copied buffers. Call it for each copy and free, in order. */
void span_finder_follow(struct span_finder *finder, const struct step *step);

/* Adds the call's spans to the step, whose own must be the pattern's last. */
void span_finder_fill(struct span_finder *finder, uint32_t call, struct step *step);

/* How alike two segments must be to share a signature, from strictest to loosest. */
enum similarity {
    SAME_SEQUENCE, /* the same sites in the same order, with sizes within a fifth */
    SAME_SITES,    /* the same sites in any order and number, with sizes within a factor of 2 */
    SAME_VOLUME,   /* bytes copied, allocated and first written, each within a factor of 4 */
    SIMILARITY_COUNT
};

uint64_t segment_signature(const struct pattern *pattern, const struct segment *segment,
                           enum similarity similarity);
