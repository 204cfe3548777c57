/* The recommendation for a terminal, then each mode's time and range. */
#include "render/render.h"
#include "render/text.h"

#define BAR_CELLS 22

static void print_changes(FILE *out, const struct model *model, const GArray *changes,
                          guint max_rows)
{
    for (guint i = 0; i < MIN(changes->len, max_rows); i++) {
        const struct change *change = AT(changes, struct change, i);
        g_autofree char *what =
            change->count == 1
                ? g_strdup(units_bytes(change->size_bytes).text)
                : g_strdup_printf("%s in %s buffers", units_bytes(change->size_bytes).text,
                                  units_count(change->count).text);
        text_wrap(out, 2, 4, "%s: %s", what, change->text);
        text_site(out, 6, change->is_inferred ? "first used by " : "",
                  model_site(model, change->site));
    }
    text_rest(out, changes->len, max_rows);
}

static void print_reason(FILE *out, struct reason reason)
{
    static const char *const names[EXPENSE_COUNT] = {"allocation", "transfers", "faults",
                                                     "the CPU's accesses", "kernels"};
    if (reason.gain != EXPENSE_COUNT && reason.loss != EXPENSE_COUNT)
        text_wrap(out, 2, 2, "It wins %s in %s, and loses %s in %s.",
                  units_time(reason.gain_ns).text, names[reason.gain],
                  units_time(reason.loss_ns).text, names[reason.loss]);
    else if (reason.gain != EXPENSE_COUNT)
        text_wrap(out, 2, 2, "It wins %s in %s.", units_time(reason.gain_ns).text,
                  names[reason.gain]);
}

static void print_assignment(FILE *out, const struct advice *advice, guint max_rows)
{
    const struct assignment *assignment = advice->estimates->assignment;
    fputc('\n', out);
    text_wrap(out, 0, 2, "%s modes: %s, against %s for %s memory throughout, replayed in turns.%s",
              advice->is_change ? "Better still, mix" : "Mix",
              units_time(assignment->estimate.predicted_ns).text,
              units_time(assignment->single_estimate.predicted_ns).text,
              mode_name(assignment->single),
              advice->buffer_changes->len ? "" : " The program has that mix already.");
    print_changes(out, advice->estimates->pattern->model, advice->buffer_changes, max_rows);
    print_reason(out, advice->buffer_reason);
}

static void print_verdict(FILE *out, const struct advice *advice, guint max_rows)
{
    const struct estimates *estimates = advice->estimates;
    const char *way = estimates->profile ? "simulation of" : "replay on";
    if (advice->is_change) {
        g_autofree char *gain =
            estimates->current->unavailable
                ? g_strdup("the recorded mode has no time there")
                : g_strdup_printf("%.*fx faster", advice->speedup < 2 ? 2 : 1, advice->speedup);
        text_wrap(out, 0, 2, "Use %s memory: %s (%s), by %s %s.", mode_name(advice->mode),
                  units_time(estimates->modes[advice->mode].predicted_ns).text, gain, way,
                  estimates->gpu_name);
        print_changes(out, estimates->pattern->model, advice->changes, max_rows);
        print_reason(out, advice->reason);
        if (advice->caution)
            text_wrap(out, 2, 2, "%s", advice->caution);
    } else if (estimates->current->unavailable) {
        text_wrap(out, 0, 2, "Keep what you have. Nothing was compared: %s.",
                  estimates->current->unavailable);
    } else if (estimates->assignment && advice->buffer_changes->len) {
        text_wrap(out, 0, 2, "No single mode is surely faster, by %s %s.", way,
                  estimates->gpu_name);
    } else {
        text_wrap(out, 0, 2, "Keep what you have (%s%s): no mode is surely faster, by %s %s.",
                  estimates->pattern->is_mixed ? "mostly " : "", mode_name(advice->mode), way,
                  estimates->gpu_name);
    }
    if (advice->contender != MODE_NONE) {
        const struct estimate *estimate = &estimates->modes[advice->contender];
        text_wrap(out, 2, 2,
                  "Worth a try: %s memory comes to %s, but may take up to %s; the "
                  "trace cannot tell.",
                  mode_name(advice->contender), units_time(estimate->predicted_ns).text,
                  units_time(estimate->high_ns).text);
    }
}

static void print_mode(FILE *out, const struct estimates *estimates, enum mode mode,
                       double longest_ns)
{
    const struct estimate *estimate = &estimates->modes[mode];
    g_autofree char *name = g_strconcat(mode == MODE_NONE ? "mixed" : mode_name(mode),
                                        estimate == estimates->current ? " (now)" : "", NULL);
    if (estimate->unavailable) {
        text_wrap(out, 2, 23, "%-20s not available: %s", name, estimate->unavailable);
        return;
    }
    g_autofree char *range = g_strdup_printf("%s to %s", units_time(estimate->low_ns).text,
                                             units_time(estimate->high_ns).text);
    g_autoptr(GString) bar = g_string_new("");
    for (int cell = 0; cell < BAR_CELLS; cell++)
        if (cell == 0 || cell + 0.5 <= BAR_CELLS * estimate->predicted_ns / longest_ns)
            g_string_append(bar, "█");
    text_line(out, "  %-20s %8s   %-20s %s", name, units_time(estimate->predicted_ns).text, range,
              bar->str);
}

static void print_modes(FILE *out, const struct advice *advice)
{
    double longest_ns = 1;
    FOR_EACH(enum mode, mode, advice->ranking)
        longest_ns = MAX(longest_ns, advice->estimates->modes[*mode].predicted_ns);
    fprintf(out, "\n  %-19s %9s   %s\n", "mode",
            advice->estimates->profile ? "simulated" : "replayed", "range");
    FOR_EACH(enum mode, mode, advice->ranking)
        print_mode(out, advice->estimates, *mode, longest_ns);
}

static void print_expenses(FILE *out, const struct advice *advice)
{
    fprintf(out, "\n  %-20s %10s %10s %10s %10s %10s\n",
            advice->estimates->profile ? "simulated time in" : "replayed time in", "allocation",
            "transfers", "faults", "CPU access", "kernels");
    FOR_EACH(enum mode, mode, advice->ranking) {
        const struct estimate *estimate = &advice->estimates->modes[*mode];
        if (estimate->unavailable)
            continue;
        fprintf(out, "  %-20s", *mode == MODE_NONE ? "mixed" : mode_name(*mode));
        for (const double *ns = estimate->expenses_ns; ns < estimate->expenses_ns + EXPENSE_COUNT;
             ns++)
            fprintf(out, " %10s", *ns > 0 ? units_time(*ns).text : "-");
        fputc('\n', out);
    }
}

static void print_origin(FILE *out, const struct estimates *estimates)
{
    const struct profile *profile = estimates->profile;
    fputc('\n', out);
    text_wrap(out, 0, 0,
              "Nothing was run: these times are simulated from figures %s. The program measured %s "
              "while it "
              "was recorded. A range covers the profile's ranges and what the trace leaves open.",
              profile->is_published ? "published elsewhere" : "that memspy calibrate measured",
              units_time((double)estimates->pattern->model->run_ns).text);
    for (guint i = 0; i < profile->sources->len; i++)
        text_wrap(out, 0, 2, "Source: %s", (const char *)profile->sources->pdata[i]);
}

static void print_method(FILE *out, const struct estimates *estimates)
{
    const struct pattern *pattern = estimates->pattern;
    fputc('\n', out);
    text_wrap(
        out, 0, 0,
        "Medians of %u runs of %s of the program's %s steps, which measured %s while it was "
        "recorded. A range covers the runs' scatter and what the trace leaves open; of that, -%s "
        "to +%s is CPU time, which moves all modes alike.",
        estimates->current->runs, units_count(pattern->steps->len).text,
        units_count(pattern->unfolded_steps).text, units_time((double)pattern->model->run_ns).text,
        units_time(estimates->shared_below_ns).text, units_time(estimates->shared_above_ns).text);
}

void render_replay_text(FILE *out, const struct advice *advice, guint max_rows)
{
    const struct estimates *estimates = advice->estimates;
    print_verdict(out, advice, max_rows);
    if (estimates->assignment)
        print_assignment(out, advice, max_rows);
    bool has_times = advice->is_change || !estimates->current->unavailable;
    if (has_times) {
        print_modes(out, advice);
        print_expenses(out, advice);
        (estimates->profile ? print_origin : print_method)(out, estimates);
    }
    text_notes(out, estimates->notes);
    text_notes(out, estimates->pattern->notes);
}
