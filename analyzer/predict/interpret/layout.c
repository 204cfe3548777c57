#include "predict/interpret/layout.h"

#include "kernels/stand_in.h"

/* Sizes this small cost what any call does, so scaling them would change nothing. */
#define UNSCALED_BYTES (4 * KIB)

static bool any_can_share(const struct pattern *pattern)
{
    FOR_EACH(struct pattern_buffer, buffer, pattern->buffers)
        if (buffer->mode == MODE_DEVICE && buffer->can_share)
            return true;
    return false;
}

const char *layout_why_inapplicable(const struct pattern *pattern, enum mode mode,
                                    bool has_concurrent_managed)
{
    if (mode == MODE_AS_RECORDED && !pattern->is_mixed)
        return "the recording has one mode";
    if (mode_has(mode, SHARED) && !any_can_share(pattern))
        return pattern->divergence
                   ? pattern->divergence
                   : "the program copies only to arrays and symbols, which cannot be shared";
    if (mode == MODE_MANAGED && pattern->touches_during_kernels && !has_concurrent_managed &&
        pattern->recorded_mode != mode)
        return "the CPU uses these buffers while kernels run, which this GPU forbids";
    return NULL;
}

static enum mode choice(const struct layout *layout, const struct pattern_buffer *buffer)
{
    enum mode mode = layout->modes ? layout->modes[buffer->group] : layout->mode;
    return mode == MODE_AS_RECORDED ? buffer->shared_as : mode;
}

bool layout_has(const struct layout *layout, uint32_t buffer)
{
    const struct pattern_buffer *own = pattern_buffer(layout->pattern, buffer);
    return own->mode == MODE_DEVICE || !own->can_share || own->is_successor ||
           !mode_has(choice(layout, own), SHARED);
}

enum mode layout_mode(const struct layout *layout, uint32_t buffer)
{
    const struct pattern_buffer *own = pattern_buffer(layout->pattern, buffer);
    enum mode mode = choice(layout, own);
    bool changes = mode_has(mode, SHARED)
                       ? own->can_share && (own->mode == MODE_DEVICE || own->is_successor)
                       : mode_copies(mode) && own->mode != MODE_DEVICE;
    return changes && !own->keeps_mode ? mode : own->mode;
}

static uint64_t scaled_bytes(const struct layout *layout, uint64_t bytes)
{
    return MAX(whole_number((double)bytes * layout->scale), MIN(bytes, UNSCALED_BYTES));
}

uint64_t layout_bytes(const struct layout *layout, uint32_t buffer)
{
    uint64_t bytes = scaled_bytes(layout, pattern_buffer(layout->pattern, buffer)->size_bytes);
    return (MAX(bytes, 1) + STAND_IN_WORD_BYTES - 1) / STAND_IN_WORD_BYTES * STAND_IN_WORD_BYTES;
}

struct span layout_span(const struct layout *layout, struct span span)
{
    uint64_t whole = layout_bytes(layout, span.buffer);
    uint64_t size = MIN(scaled_bytes(layout, span.size_bytes), whole);
    uint64_t offset = whole_number((double)span.offset * layout->scale);
    return (struct span){span.buffer, MIN(offset, whole - size), size};
}

uint32_t layout_hazard(const struct layout *layout, const struct step *step)
{
    uint32_t stream = NONE;
    for (uint32_t i = 0; i < step->access_count && stream == NONE; i++) {
        const struct access *access = step_access(layout->pattern, step, i);
        if (access->writes && mode_has(layout_mode(layout, access->device.buffer), SHARED))
            stream = pattern_buffer(layout->pattern, access->device.buffer)->shared_as == NO_MODE
                         ? step->kernel_hazard
                         : NONE;
        else if (access->writes && layout_mode(layout, access->host.buffer) != MODE_PAGEABLE)
            stream = step->copy_hazard;
    }
    return stream;
}

bool layout_batches(const struct layout *layout, const struct step *step)
{
    return step->is_batched && !step_rows(step) &&
           !pattern_stream(layout->pattern, step->stream)->is_legacy &&
           !mode_has(layout_mode(layout, step->device.buffer), SHARED) &&
           mode_has(layout_mode(layout, step->host.buffer), PAGE_LOCKED);
}

bool layout_touches_managed(const struct layout *layout, const struct step *step)
{
    for (uint32_t i = 0; i < step->access_count; i++)
        if (layout_mode(layout, step_access(layout->pattern, step, i)->device.buffer) ==
            MODE_MANAGED)
            return true;
    return false;
}

double layout_kernel_ns(const struct layout *layout, const struct step *step, enum guess guess)
{
    uint32_t mapped = 0;
    double ns = (double)step->duration_ns, remote_ns = 0;
    for (uint32_t i = 0; i < step->span_count; i++) {
        uint32_t buffer = step_span(layout->pattern, step, i)->span.buffer;
        enum mode mode = layout_mode(layout, buffer);
        mapped |= mode == MODE_MAPPED ? 1u << i : 0;
        if (mode_has(mode, MIGRATES) && mode == pattern_buffer(layout->pattern, buffer)->shared_as)
            remote_ns = step->remote_ns;
    }
    if (step->is_measured)
        return ns + MAX(step_mapped_ns(layout->pattern, step, mapped), remote_ns);
    /* Pages that the driver left on the host were used just as mapped ones are. */
    if (!step->ran_on_mapped || mapped || guess == GUESS_HEAVY)
        return ns + (mapped ? step->remote_ns : remote_ns);
    /* Any share of the recorded time may have been bus traffic; one pass is the likely amount. */
    double bus_ns = BUS_NS_PER_BYTE * step_span_bytes(layout->pattern, step);
    return guess == GUESS_LIGHT ? 0 : MAX(ns - bus_ns, 0);
}

bool layout_has_pages_already(const struct layout *layout, uint32_t buffer)
{
    return pattern_buffer(layout->pattern, buffer)->is_prefilled &&
           mode_has(layout_mode(layout, buffer), FROM_MALLOC);
}

bool layout_has_huge_pages(const struct layout *layout, uint32_t buffer)
{
    return pattern_buffer(layout->pattern, buffer)->has_huge_pages &&
           mode_has(layout_mode(layout, buffer), FROM_MALLOC);
}

bool layout_skips_timing(const struct layout *layout, const struct step *step, enum guess guess)
{
    const struct pattern_buffer *buffer = pattern_buffer(layout->pattern, step->buffer);
    return step->is_untimed || (buffer->is_inferred_realloc && guess == GUESS_LIGHT) ||
           (buffer->keeps_recorded_cost &&
            layout_mode(layout, step->buffer) ==
                (buffer->shared_as == NO_MODE ? MODE_DEVICE : buffer->shared_as));
}

void layout_peaks(const struct layout *layout, uint64_t peak_bytes[BUDGET_COUNT])
{
    double live[BUDGET_COUNT] = {0};
    memset(peak_bytes, 0, BUDGET_COUNT * sizeof(*peak_bytes));
    FOR_EACH(struct step, step, layout->pattern->steps) {
        if (!step_is_lifetime(step) || !layout_has(layout, step->buffer))
            continue;
        enum memory_budget budget = mode_budget(layout_mode(layout, step->buffer));
        double bytes = (double)layout_bytes(layout, step->buffer);
        live[budget] += step->kind == STEP_ALLOC ? bytes : -bytes;
        peak_bytes[budget] = MAX(peak_bytes[budget], whole_number(live[budget]));
    }
}
