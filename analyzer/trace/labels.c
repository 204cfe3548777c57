/* Decodes what the program says of its calls: Python lines, named ranges, and when to record. */
#include "trace/lane.h"

static void read_line(struct lane *lane, struct cursor *in, struct key name)
{
    struct source_place place = read_place(lane, in);
    index_item(lane->trace->line_index, name, lane->trace->places, &place);
}

static void read_script(struct trace *trace, struct cursor *in, struct key name)
{
    struct trace_script script = {.first_line = trace->script_lines->len};
    if (index_get(trace->script_index, name) != NONE)
        return;
    for (; cursor_has_more(in) && script.line_count < TRACE_MAX_PYTHON_FRAMES; script.line_count++)
        array_add(trace->script_lines, &(uint64_t){cursor_number(in)});
    index_item(trace->script_index, name, trace->scripts, &script);
}

void read_python(struct lane *lane, struct cursor *in)
{
    uint64_t kind = cursor_number(in);
    struct key name = {cursor_number(in), 0, 0};
    if (kind == TRACE_PYTHON_LINE)
        read_line(lane, in, name);
    if (kind == TRACE_PYTHON_STACK)
        read_script(lane->trace, in, name);
    if (kind == TRACE_PYTHON_CALLER && lane->last_shape != NONE) {
        struct trace_shape *shape = AT(lane->trace->shapes, struct trace_shape, lane->last_shape);
        shape->script = name.a;
        shape->is_borrowed = cursor_number(in);
    }
}

static void read_range(struct lane *lane, struct cursor *in, enum trace_mark_kind kind)
{
    struct trace_mark mark = {.kind = kind, .thread = lane->thread};
    mark.id = trace_apply_delta(&lane->mark_id, cursor_number(in));
    mark.time_ns = read_delta(in, &lane->mark_ns, TIME_LIMIT_NS);
    uint32_t name = kind == TRACE_MARK_END ? NONE : read_reference(lane, in, SLOT_NAME);
    if (name != NONE && !in->broken)
        mark.name = *AT(lane->decoder->names, const char *, name);
    array_add(lane->trace->marks, &mark);
}

void read_mark(struct lane *lane, struct cursor *in)
{
    uint64_t kind = cursor_number(in);
    if (kind == TRACE_MARK_NAME) {
        uint64_t slot = cursor_below(in, TRACE_SLOTS);
        const char *name = read_string(lane, in);
        define(lane, SLOT_NAME, slot, array_add(lane->decoder->names, &name));
    } else if (kind <= TRACE_MARK_END) {
        read_range(lane, in, kind);
    } else if (kind <= TRACE_MARK_SUSPEND) {
        struct trace_mark mark = {.kind = kind, .time_ns = cursor_below(in, TIME_LIMIT_NS)};
        array_add(lane->trace->switches, &mark);
    }
}
