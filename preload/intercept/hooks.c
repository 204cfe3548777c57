#include "preload/intercept/hooks.h"

#include <dlfcn.h>
#include <errno.h>

#include "preload/intercept/loader.h"
#include "preload/plan/plan.h"
#include "preload/plan/planned_call.h"
#include "preload/plan/stream_gate.h"
#include "preload/record/describe.h"
#include "preload/watch/watch.h"

struct entry_point {
    enum hook_variant variant;
    enum hook_route route;
};

/* Each entry point tells the shared body here which one was called. Passing that as an argument
 * would change the signature and prevent a tail jump. */
static THREAD_LOCAL struct entry_point entered_by;
static THREAD_LOCAL struct planned_call *current_planned; /* set by body_* for planned_* */
static _Atomic(function_t) next_functions[HOOK_COUNT][HOOK_VARIANT_COUNT][ROUTE_COUNT];

function_t hook_find_next(const char *symbol)
{
    /* RTLD_NEXT misses a driver that came in with a library opened RTLD_LOCAL. */
    void *library = driver_library();
    function_t next = loader_find(RTLD_NEXT, symbol);
    return next || !library ? next : loader_find(library, symbol);
}

COLD_PATH static function_t bind_next(enum hook_id id, struct entry_point entry)
{
    int program_errno = errno;
    function_t next = hook_find_next(hook_rows[id].symbols[entry.variant]);
    next_functions[id][entry.variant][entry.route] = next;
    errno = program_errno;
    return next;
}

static inline function_t next_function(enum hook_id id, struct entry_point entry)
{
    function_t next =
        atomic_load_explicit(&next_functions[id][entry.variant][entry.route], memory_order_acquire);
    return next ? next : bind_next(id, entry);
}

static inline CUstream stream_in_handle(const void *argument)
{
    return *(const CUstream *)argument;
}

static inline CUstream stream_in_config(const void *argument)
{
    const CUlaunchConfig *config = *(const CUlaunchConfig *const *)argument;
    return config ? config->hStream : NULL;
}

static inline CUstream stream_in_other(const void *argument UNUSED)
{
    return NULL;
}

static inline uint64_t bytes_in_size(const void *argument)
{
    return *(const size_t *)argument;
}

static inline uint64_t bytes_in_2d(const void *argument)
{
    const CUDA_MEMCPY2D *copy = *(const CUDA_MEMCPY2D *const *)argument;
    return copy ? copy->WidthInBytes * copy->Height : 0;
}

static inline uint64_t bytes_in_3d(const void *argument)
{
    const CUDA_MEMCPY3D *copy = *(const CUDA_MEMCPY3D *const *)argument;
    return copy ? copy->WidthInBytes * copy->Height * copy->Depth : 0;
}

static inline uint64_t zero_in_other(const void *argument UNUSED)
{
    return 0;
}

static inline uint64_t kernel_in_handle(const void *argument)
{
    return (uintptr_t) * (const CUfunction *)argument;
}

static inline uint64_t event_in_config(const void *argument)
{
    const CUlaunchConfig *config = *(const CUlaunchConfig *const *)argument;
    return config && launch_records_event(config);
}

/* clang-format off */
#define KERNEL_IN(argument)                                                                        \
    _Generic((argument), CUfunction: kernel_in_handle, default: zero_in_other)(&(argument))
#define EVENT_IN(argument)                                                                         \
    _Generic((argument), const CUlaunchConfig *: event_in_config,                                  \
             default: zero_in_other)(&(argument))
#define STREAM_IN(argument)                                                                        \
    (uintptr_t)_Generic((argument), CUstream: stream_in_handle,                                    \
                        const CUlaunchConfig *: stream_in_config,                                  \
                        default: stream_in_other)(&(argument))
#define BYTES_IN(argument)                                                                         \
    _Generic((argument), size_t: bytes_in_size, const CUDA_MEMCPY2D *: bytes_in_2d,                \
             const CUDA_MEMCPY3D *: bytes_in_3d, default: zero_in_other)(&(argument))
/* clang-format on */
#define IN_NINE(IN, a, b, c, d, e, f, g, h, i, ...)                                                \
    (IN(a) | IN(b) | IN(c) | IN(d) | IN(e) | IN(f) | IN(g) | IN(h) | IN(i))
#define AMONG(IN, ...)                                                                             \
    IN_NINE(IN, __VA_ARGS__, call, call, call, call, call, call, call, call, call)

/* These find a row's stream, its kernel, whether its launch records an event, and no less than
 * the size of a copy that could be staged, by the types of the arguments; or give 0. No row has any
 * past the ninth. */
#define STREAM_AMONG(...) AMONG(STREAM_IN, __VA_ARGS__)
#define BYTES_AMONG(...) AMONG(BYTES_IN, __VA_ARGS__)
#define REQUEST_AMONG(...) AMONG(REQUEST_IN, call, ##__VA_ARGS__)
#define KERNEL_AMONG(...) AMONG(KERNEL_IN, __VA_ARGS__)
#define EVENT_AMONG(...) AMONG(EVENT_IN, __VA_ARGS__)

static inline uint64_t stream_or_default(uint64_t stream, enum hook_variant variant)
{
    return stream                       ? stream
           : variant == HOOK_PER_THREAD ? TRACE_STREAM_PER_THREAD
                                        : TRACE_STREAM_LEGACY;
}

#define PLANNED(id, variant, op, parameters, arguments, describe, ...)                             \
    __attribute__((noinline)) static CUresult planned_##id parameters                              \
    {                                                                                              \
        struct planned_call *planned = current_planned;                                            \
        struct call *call = planned->call;                                                         \
        __auto_type next = (CUresult(*) parameters)planned->next;                                  \
        if ((TRACE_OP_##op == TRACE_OP_COPY || TRACE_OP_##op == TRACE_OP_LAUNCH) &&                \
            planned_call_begin_preview(planned)) {                                                 \
            describe;                                                                              \
        }                                                                                          \
        HOOK_IF_##variant(planned_call_enter_stream(planned, STREAM_AMONG arguments));             \
        planned_call_prepare(planned);                                                             \
        __VA_ARGS__;                                                                               \
        errno = call->program_errno;                                                               \
        return planned->is_done ? planned->result : next arguments;                                \
    }

/* Where the library only stages, a call that is no large copy needs nothing but the stream gate.
 * The calls that begin and end a capture are among TRACE_OP_OTHER. */
#define PASS_IF_UNCHANGED(variants, op, arguments)                                                 \
    if (op != TRACE_OP_OTHER && atomic_load_explicit(&plan_only_stages, memory_order_acquire) &&   \
        !inside_memspy HOOK_IF_##variants(                                                         \
            &&(op != TRACE_OP_COPY || BYTES_AMONG arguments < PLAN_WAITING_UPLOAD_BYTES))) {       \
        unsigned ticket = 0;                                                                       \
        inside_memspy = true;                                                                      \
        HOOK_IF_##variants(ticket = gate_enter_for(                                                \
                               op, stream_or_default(STREAM_AMONG arguments, entry.variant)));     \
        CUresult result = next arguments;                                                          \
        inside_memspy = false;                                                                     \
        if (ticket)                                                                                \
            gate_leave(ticket);                                                                    \
        return result;                                                                             \
    }

/* At depth watch, a launch needs only its kernel and its stream, unless it records an event. */
#define LAUNCH_IF_WATCHED(id, op, arguments)                                                       \
    if (op == TRACE_OP_LAUNCH && watch_takes_launch() && !EVENT_AMONG arguments) {                 \
        uint64_t start_ns = watch_begin_launch();                                                  \
        CUresult result = next arguments;                                                          \
        return watch_end_launch(result, id, KERNEL_AMONG arguments,                                \
                                stream_or_default(STREAM_AMONG arguments, entry.variant),          \
                                start_ns);                                                         \
    }

#define BODY(id, variants, op, parameters, arguments, describe)                                    \
    __attribute__((noinline)) static CUresult body_##id parameters                                 \
    {                                                                                              \
        struct entry_point entry = entered_by;                                                     \
        __auto_type next = (CUresult(*) parameters)next_function(id, entry);                       \
        struct call call[1];                                                                       \
        if (!next)                                                                                 \
            return CUDA_ERROR_NOT_FOUND;                                                           \
        HOOK_IF_##variants(LAUNCH_IF_WATCHED(id, TRACE_OP_##op, arguments)) PASS_IF_UNCHANGED(     \
            variants, TRACE_OP_##op,                                                               \
            arguments) if (!call_begin(call, id, entry.variant)) return next arguments;            \
        if (TRACE_OP_##op == TRACE_OP_LAUNCH && call_begin_preview(call)) {                        \
            describe;                                                                              \
            call_end_preview(call);                                                                \
        }                                                                                          \
        CUresult result;                                                                           \
        if (atomic_load_explicit(&plan_is_on, memory_order_acquire)) {                             \
            struct planned_call planned = {.call = call, .next = (function_t)next};                \
            current_planned = &planned;                                                            \
            do                                                                                     \
                result = planned.result = planned_##id arguments;                                  \
            while (planned_call_end(&planned));                                                    \
            current_planned = NULL;                                                                \
        } else {                                                                                   \
            result = next arguments;                                                               \
        }                                                                                          \
        if (call_returned(call, result)) {                                                         \
            describe;                                                                              \
            if (changes_memory(id, TRACE_OP_##op))                                                 \
                memory_samples_take(call);                                                         \
        } else if (call->writer && result == CUDA_ERROR_OUT_OF_MEMORY) {                           \
            if (asks_for_memory(id, TRACE_OP_##op))                                                \
                (void)REQUEST_AMONG arguments;                                                     \
            memory_samples_take(call);                                                             \
        }                                                                                          \
        return call_end(call);                                                                     \
    }

#define ENTRY(id, variant, route, parameters, arguments)                                           \
    CUresult enter_##id##_##variant##_##route parameters                                           \
    {                                                                                              \
        entered_by = (struct entry_point){variant, route};                                         \
        return body_##id arguments;                                                                \
    }

/* The exported name is given to the assembler, because cuda.h makes macros of most of them. */
#define ENTRIES(id, variant, symbol, parameters, arguments)                                        \
    EXPORTED CUresult enter_##id##_##variant##_ROUTE_LINKED parameters __asm__(symbol);            \
    ENTRY(id, variant, ROUTE_LINKED, parameters, arguments)                                        \
    static ENTRY(id, variant, ROUTE_DLSYM, parameters,                                             \
                 arguments) static ENTRY(id, variant, ROUTE_PROC_ADDRESS, parameters, arguments)

#define HOOK(name, suffix, version, variant, op, runtime_name, parameters, arguments, describe,    \
             ...)                                                                                  \
    PLANNED(HOOK_##name##suffix, variant, op, parameters, arguments, describe, __VA_ARGS__)        \
    BODY(HOOK_##name##suffix, variant, op, parameters, arguments, describe)                        \
    ENTRIES(HOOK_##name##suffix, HOOK_LEGACY, #name #suffix, parameters, arguments)                \
    HOOK_IF_##variant(ENTRIES(HOOK_##name##suffix, HOOK_PER_THREAD, #name #suffix "_" #variant,    \
                              parameters, arguments))
#include "preload/intercept/hook_table.def"
#undef HOOK

#define ROUTES(id, variant)                                                                        \
    {                                                                                              \
        (function_t) enter_##id##_##variant##_ROUTE_LINKED,                                        \
            (function_t)enter_##id##_##variant##_ROUTE_DLSYM,                                      \
            (function_t)enter_##id##_##variant##_ROUTE_PROC_ADDRESS                                \
    }

static const function_t entry_points[HOOK_COUNT][HOOK_VARIANT_COUNT][ROUTE_COUNT] = {
#define HOOK(name, suffix, version, variant, ...)                                                  \
    {ROUTES(HOOK_##name##suffix, HOOK_LEGACY),                                                     \
     HOOK_IF_##variant(ROUTES(HOOK_##name##suffix, HOOK_PER_THREAD))},
#include "preload/intercept/hook_table.def"
#undef HOOK
};

function_t hook_choose(const function_t entries[ROUTE_COUNT],
                       _Atomic(function_t) nexts[ROUTE_COUNT], enum hook_route route,
                       function_t next)
{
    if (loader_is_own((void *)next))
        return next;
    /* A hook can forward to only one function. A second library's same symbol stays unhooked. */
    function_t known = NULL;
    atomic_compare_exchange_strong(&nexts[route], &known, next);
    return !known || known == next ? entries[route] : next;
}

function_t hook_wrap(enum hook_id id, enum hook_variant variant, enum hook_route route,
                     function_t next)
{
    return hook_choose(entry_points[id][variant], next_functions[id][variant], route, next);
}
