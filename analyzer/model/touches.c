#include "model/touches.h"

#include "model/managed_touches.h"
#include "model/probes.h"
#include "trace/deep.h"
#include "util/order.h"

#define MEASURABLE_BYTES (MIB) /* touches of this much show with any page size */
#define SPREAD_EXCESS 0.25     /* a spread is known in eighths, so either end may be one too far */
#define SEVERAL (NONE - 1)

struct buffer_touch {
    uint32_t buffer;
    struct touch touch;
};

struct probe {
    uint32_t window;
    GArray *buffers; /* of struct buffer_touch */
};

struct touches {
    uint32_t *window_of; /* for each call */
    uint32_t *closer_of; /* for each wait: the call that ends its window, or NONE */
    uint32_t *end_of;    /* for each wait: the last call before which its window is open */
    uint32_t *probe_of;  /* for each wait: its own or a similar window's probe, or NONE */
    uint32_t *user_of;   /* for each area: the one thread whose GPU work uses it, SEVERAL or NONE */
    uint32_t *rank_of;   /* for each buffer: how many from its site its user had before it */
    GArray *probes;
    struct managed_touches *managed; /* NULL if no faults were counted */
    GHashTable *filled_at_alloc;     /* buffer or site -> enum trace_answer */
    GHashTable *changes;             /* the same, for whether the GPU changes the buffer */
    bool lacks_page_flags;
};

enum {
    BY_BUFFER,
    BY_SITE
};

static bool opens_window(const struct model *model, const struct op *op)
{
    return op->ran &&
           (op_is_sync(op) || op_is_query(op) ||
            (op->blocking == BLOCKING_SYNC_COPY && op->operand_count &&
             direction_crosses_bus(model_direction(model, model_operand(model, op, 0)))));
}

static bool uses_memory(const struct op *op)
{
    return trace_op_makes_work(op->shape->op) || op->shape->op == TRACE_OP_FREE ||
           op->shape->op == TRACE_OP_PREFETCH;
}

static void find_windows(const struct model *model, struct touches *touches)
{
    g_autoptr(GHashTable) open = index_new();
    for (uint32_t i = 0; i < model->trace->calls->len; i++) {
        const struct op *op = model_op(model, i);
        struct key thread = {op->shape->thread, 0, 0};
        uint32_t window = touches->window_of[i] = index_get(open, thread);
        bool closes = uses_memory(op);
        touches->closer_of[i] = touches->probe_of[i] = NONE;
        touches->end_of[i] = i;
        if (window != NONE)
            touches->end_of[window] = i;
        if (closes && window != NONE)
            touches->closer_of[window] = i;
        if (closes || opens_window(model, op))
            index_set(open, thread, opens_window(model, op) ? i : NONE);
    }
}

/* Prefers a live buffer that CUDA allocated to an inferred pageable one, which has no lifetime. */
static uint32_t buffer_at(const struct model *model, GHashTable *by_address,
                          const struct trace_touch *touch, uint32_t call)
{
    uint32_t found = index_get(by_address, (struct key){touch->address, 0, 0});
    if (found != NONE && model_buffer(model, found)->free_call >= call)
        return found;
    for (uint32_t i = model->buffers->len; i-- > 0 && model_buffer(model, i)->alloc_call == NONE;)
        if (model_buffer(model, i)->memory == TRACE_MEMORY_HOST &&
            touch->address - model_buffer(model, i)->address < model_buffer(model, i)->size_bytes)
            return i;
    return NONE;
}

static struct touch shares_of(const struct trace_touch *touch)
{
    double bytes = (double)MAX(touch->size_bytes, 1);
    struct touch shares = {
        touch->touched_bytes < 0 ? -1 : MIN((double)touch->touched_bytes / bytes, 1),
        touch->changed_bytes < 0 ? -1 : MIN((double)touch->changed_bytes / bytes, 1),
        MIN((double)touch->spread_bytes / bytes, 1)};
    if (shares.touched <= 0 || 2 * shares.touched > shares.scatter - SPREAD_EXCESS)
        shares.scatter = 0;
    if (shares.touched >= 0)
        shares.written = MIN(shares.written, shares.touched);
    return shares;
}

/* Records the answer for the buffer, and for its site and size. A yes is never overwritten. */
static void record_answer(const struct model *model, GHashTable *answers, uint32_t buffer,
                          enum trace_answer seen)
{
    struct key keys[] = {
        {BY_BUFFER, buffer, 0},
        {BY_SITE, model_buffer(model, buffer)->site, model_buffer(model, buffer)->size_bytes}};
    for (size_t i = 0; seen != TRACE_ANSWER_UNKNOWN && i < G_N_ELEMENTS(keys); i++)
        if (index_get(answers, keys[i]) != TRACE_ANSWER_YES)
            index_set(answers, keys[i], seen);
}

static enum trace_answer find_answer(const struct model *model, GHashTable *answers,
                                     uint32_t buffer)
{
    uint32_t found = index_get(answers, (struct key){BY_BUFFER, buffer, 0});
    if (found == NONE)
        found = index_get(answers, (struct key){BY_SITE, model_buffer(model, buffer)->site,
                                                model_buffer(model, buffer)->size_bytes});
    return found == NONE ? TRACE_ANSWER_UNKNOWN : found;
}

/* A change since the last probe is the GPU's only if no unprobed window lay between. */
static bool follows_probe(const struct model *model, const struct touches *touches, uint32_t wait)
{
    for (uint32_t i = wait; i-- > 0;) {
        if (touches->closer_of[i] == NONE)
            continue;
        if (touches->probe_of[i] == NONE ||
            model_op(model, i)->thread == model_op(model, wait)->thread)
            return touches->probe_of[i] != NONE;
    }
    return false;
}

/* Goes through the probes in order of time, and through the calls along with them. */
struct probe_scan {
    const struct model *model;
    uint32_t next_call;
    uint32_t *last_call;  /* for each thread, or NONE */
    uint32_t *foreign_in; /* for each area: the last window in which another thread used it */
};

static void mark_operands(const struct model *model, uint32_t call, uint32_t *marks, uint32_t mark)
{
    const struct op *op = model_op(model, call);
    for (uint32_t i = 0; i < op->operand_count; i++)
        marks[model_buffer(model, model_operand(model, op, i)->buffer)->area] = mark;
}

/* Another thread's copy or kernel, and the probes around it, mark and change a buffer's pages just
 * as the program's own code does. A probe stays open until its thread's next use of memory. */
static void scan_window(struct probe_scan *scan, uint32_t wait)
{
    const struct model *model = scan->model;
    uint32_t thread = model_op(model, wait)->thread;
    for (; scan->next_call <= wait; scan->next_call++)
        scan->last_call[model_op(model, scan->next_call)->thread] = scan->next_call;
    for (uint32_t other = 0; other < model->thread_count; other++) {
        uint32_t call = scan->last_call[other];
        if (other != thread && call != NONE && uses_memory(model_op(model, call)) &&
            model_call(model, call)->end_ns + model_call(model, call)->own_ns >
                model_call(model, wait)->end_ns)
            mark_operands(model, call, scan->foreign_in, wait);
    }
    for (uint32_t call = wait + 1; call < model->trace->calls->len; call++) {
        if (!uses_memory(model_op(model, call)))
            continue;
        if (model_op(model, call)->thread == thread)
            break;
        mark_operands(model, call, scan->foreign_in, wait);
    }
}

static void add_buffer_touch(struct probe_scan *scan, struct touches *touches,
                             const struct trace_touch *touch, uint32_t call, uint32_t buffer)
{
    const struct model *model = scan->model;
    uint32_t area = model_buffer(model, buffer)->area;
    if (model_op(model, call)->shape->op == TRACE_OP_ALLOC) {
        record_answer(model, touches->filled_at_alloc, buffer,
                      touch->changed_bytes > 0 ? TRACE_ANSWER_YES : TRACE_ANSWER_NO);
        return;
    }
    if (touches->probe_of[call] == NONE) {
        touches->probe_of[call] =
            array_add(touches->probes, &(struct probe){call, ARRAY_OF(struct buffer_touch)});
        scan_window(scan, call);
    }
    array_add(AT(touches->probes, struct probe, touches->probe_of[call])->buffers,
              &(struct buffer_touch){buffer, scan->foreign_in[area] == call ? UNKNOWN_TOUCH
                                                                            : shares_of(touch)});
    /* Without changes the memory was gone, and without a spread something got in the way of this
     * one count. Neither says anything about the system. */
    touches->lacks_page_flags |= touch->touched_bytes < 0 && touch->changed_bytes >= 0 &&
                                 touch->spread_bytes >= MEASURABLE_BYTES &&
                                 model_buffer(model, buffer)->memory != TRACE_MEMORY_MANAGED;
    if (follows_probe(model, touches, call))
        record_answer(model, touches->changes, buffer, touch->changed_before);
}

static uint32_t *find_users(const struct model *model)
{
    uint32_t *user_of = new_nones(model->buffers->len);
    FOR_EACH(struct op, op, model->ops) {
        for (uint32_t i = 0; trace_op_makes_work(op->shape->op) && i < op->operand_count; i++) {
            uint32_t *user =
                &user_of[model_buffer(model, model_operand(model, op, i)->buffer)->area];
            *user = *user == NONE || *user == op->thread ? op->thread : SEVERAL;
        }
    }
    return user_of;
}

static uint32_t *rank_buffers(const struct model *model, const uint32_t *user_of)
{
    uint32_t *rank_of = g_new(uint32_t, model->buffers->len);
    g_autoptr(GHashTable) last = index_new();
    for (uint32_t i = 0; i < model->buffers->len; i++) {
        struct key key = {model_buffer(model, i)->site, user_of[model_buffer(model, i)->area], 0};
        uint32_t previous = index_get(last, key);
        rank_of[i] = previous == NONE ? 0 : rank_of[previous] + 1;
        index_set(last, key, i);
    }
    return rank_of;
}

static void read_probes(const struct model *model, struct touches *touches)
{
    g_autoptr(GHashTable) by_address = index_new();
    g_autofree uint32_t *last_call = new_nones(model->thread_count);
    g_autofree uint32_t *foreign_in = new_nones(model->buffers->len);
    struct probe_scan scan = {model, 0, last_call, foreign_in};
    uint32_t next = 0;
    g_array_sort(model->trace->deep->touches, order_by_time);
    FOR_EACH(struct trace_touch, touch, model->trace->deep->touches) {
        uint32_t call = probes_call_at(model, touch->call_start_ns);
        if (call == NONE)
            continue;
        uint32_t last = touches->closer_of[call] == NONE ? call : touches->closer_of[call];
        for (; next < model->buffers->len && model_buffer(model, next)->alloc_call <= last; next++)
            index_set(by_address, (struct key){model_buffer(model, next)->address, 0, 0}, next);
        uint32_t buffer = buffer_at(model, by_address, touch, call);
        if (buffer != NONE)
            add_buffer_touch(&scan, touches, touch, call, buffer);
    }
}

/* Tells apart the turns of a loop that goes round several buffers. */
static uint32_t first_area(const struct model *model, const struct op *op)
{
    return op->operand_count ? model_buffer(model, model_operand(model, op, 0)->buffer)->area
                             : NONE;
}

/* Gives an unprobed window the last probe between the same sites, or else from its wait's site. One
 * that ended in a use of the same buffer comes first, and then one of its own thread. */
static void spread_probes(const struct model *model, struct touches *touches)
{
    g_autoptr(GHashTable) last = index_new();
    for (uint32_t i = 0; i < model->trace->calls->len; i++) {
        if (touches->closer_of[i] == NONE)
            continue;
        uint32_t site = model_op(model, i)->site, *probe = &touches->probe_of[i];
        const struct op *closing = model_op(model, touches->closer_of[i]);
        uint32_t closer = closing->site, thread = model_op(model, i)->thread;
        struct key keys[] = {{site, closer, (first_area(model, closing) + 1ull) << 32 | thread},
                             {site, closer, thread},
                             {site, NONE, thread},
                             {site, closer, NONE},
                             {site, NONE, NONE}};
        bool is_own = *probe != NONE;
        for (size_t k = 0; k < G_N_ELEMENTS(keys); k++) {
            if (is_own)
                index_set(last, keys[k], *probe);
            else if (*probe == NONE)
                *probe = index_get(last, keys[k]);
        }
    }
}

void touches_build(struct model *model)
{
    uint32_t count = model->trace->calls->len;
    if (!model->trace->deep->touches->len)
        return;
    struct touches *touches = model->touches = NEW_STRUCT(
        struct touches, .window_of = g_new(uint32_t, count), .closer_of = g_new(uint32_t, count),
        .end_of = g_new(uint32_t, count), .probe_of = g_new(uint32_t, count),
        .user_of = find_users(model), .probes = ARRAY_OF(struct probe),
        .filled_at_alloc = index_new(), .changes = index_new());
    touches->rank_of = rank_buffers(model, touches->user_of);
    find_windows(model, touches);
    read_probes(model, touches);
    spread_probes(model, touches);
    touches->managed = managed_touches_new(model, touches->window_of);
}

void touches_free(struct touches *touches)
{
    if (!touches)
        return;
    FOR_EACH(struct probe, probe, touches->probes)
        g_array_unref(probe->buffers);
    g_array_unref(touches->probes);
    managed_touches_free(touches->managed);
    RELEASE_ALL(g_hash_table_unref, touches->filled_at_alloc, touches->changes);
    g_free(touches->window_of);
    g_free(touches->closer_of);
    g_free(touches->end_of);
    g_free(touches->probe_of);
    g_free(touches->user_of);
    g_free(touches->rank_of);
    g_free(touches);
}

uint32_t touches_window(const struct model *model, uint32_t call)
{
    return model->touches ? model->touches->window_of[call] : NONE;
}

/* Probes go by addresses, and so measure a pageable buffer's whole area. All that was touched there
 * may lie in the buffer. */
static struct touch shares_of_buffer(const struct buffer *buffer, struct touch of_area,
                                     double growth)
{
    double scale = growth * (double)MAX(buffer->area_bytes, 1) / (double)MAX(buffer->size_bytes, 1);
    return (struct touch){CLAMP(of_area.touched * scale, -1, 1),
                          CLAMP(of_area.written * scale, -1, 1), MIN(of_area.scatter * scale, 1)};
}

static bool is_other_threads(const struct model *model, const struct buffer *buffer,
                             uint32_t window)
{
    uint32_t user = model->touches->user_of[buffer->area];
    return user < SEVERAL && user != model_op(model, window)->thread;
}

/* How well one buffer's touches stand for another's, from 0 to 3. Of those from one site, the best
 * is an earlier one at the same address, or the one that has the same role in another thread. */
static int find_likeness(const struct model *model, uint32_t seen_index, uint32_t index)
{
    const struct buffer *seen = model_buffer(model, seen_index),
                        *buffer = model_buffer(model, index);
    if (seen->area == buffer->area)
        return 3;
    if (seen->site != buffer->site || seen->alloc_call == NONE)
        return 0;
    return 1 + (seen->address == buffer->address ||
                model->touches->rank_of[seen_index] == model->touches->rank_of[index]);
}

/* The bytes of the buffer's area that the window's last call uploads. */
static double uploaded_bytes(const struct model *model, uint32_t window,
                             const struct buffer *buffer)
{
    uint32_t closer = model->touches->closer_of[window];
    const struct transfer *transfer = closer == NONE ? NULL : &model_op(model, closer)->transfer;
    return transfer && transfer->bytes && transfer->is_upload &&
                   model_buffer(model, transfer->host->buffer)->area == buffer->area
               ? (double)transfer->bytes
               : 0;
}

/* If the probe missed the buffer, uses the one that is most like it. What happened to another
 * thread's buffer holds only for that buffer, in the probe's own window. */
static struct touch find_touch(const struct model *model, const struct probe *probe,
                               uint32_t window, uint32_t index)
{
    const struct buffer *buffer = model_buffer(model, index);
    struct touch found = UNKNOWN_TOUCH;
    int best = 0;
    FOR_EACH(struct buffer_touch, entry, probe->buffers) {
        const struct buffer *seen = model_buffer(model, entry->buffer);
        if ((window != probe->window || seen->area != buffer->area) &&
            (is_other_threads(model, seen, probe->window) ||
             is_other_threads(model, buffer, window)))
            continue;
        int likeness = find_likeness(model, entry->buffer, index);
        found = likeness > best ? entry->touch : found;
        best = MAX(best, likeness);
    }
    /* Before a larger upload than the probed one, the CPU is taken to fill as much more. */
    double probed_bytes = uploaded_bytes(model, probe->window, buffer);
    double growth =
        probed_bytes > 0 ? MAX(uploaded_bytes(model, window, buffer) / probed_bytes, 1) : 1;
    return shares_of_buffer(buffer, found, growth);
}

struct touch touches_find(const struct model *model, uint32_t window, uint32_t index)
{
    const struct touches *touches = model->touches;
    struct touch touch = UNKNOWN_TOUCH;
    if (window == NONE)
        return touch;
    if (touches->probe_of[window] != NONE)
        touch = find_touch(model, AT(touches->probes, struct probe, touches->probe_of[window]),
                           window, index);
    if (model_buffer(model, index)->memory != TRACE_MEMORY_MANAGED || !touches->managed)
        return touch;
    struct interval time = {model_call(model, window)->end_ns,
                            model_call(model, touches->end_of[window])->start_ns};
    return managed_touches_find(touches->managed, window, time, index, touch);
}

enum trace_answer touches_filled_at_alloc(const struct model *model, uint32_t buffer)
{
    return model->touches ? find_answer(model, model->touches->filled_at_alloc, buffer)
                          : TRACE_ANSWER_UNKNOWN;
}

enum trace_answer touches_by_gpu(const struct model *model, uint32_t buffer)
{
    return model->touches ? find_answer(model, model->touches->changes, buffer)
                          : TRACE_ANSWER_UNKNOWN;
}

bool touches_are_measured(const struct model *model)
{
    return model->touches && !model->touches->lacks_page_flags;
}
