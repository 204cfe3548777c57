/* memspy report */
#include "report/report.h"
#include "cli/steps.h"
#include "render/render.h"
#include "trace/reader.h"
#include "util/units.h"

/* Replays need every call at once, in about eight times the memory that the file takes. */
#define MAX_WHOLE_BYTES GIB

struct model *load_model(const char *path, GError **error)
{
    if (trace_measure_records(path) > MAX_WHOLE_BYTES) {
        (void)FAIL(error,
                   "%s has more than %s of calls, which is too much to replay. Record a part of "
                   "the run, with --delay and --duration.",
                   path, units_bytes(MAX_WHOLE_BYTES).text);
        return NULL;
    }
    struct trace *trace = trace_read(path, error);
    return trace ? model_build(trace) : NULL;
}

struct model *load_first_part(const char *path, GError **error)
{
    struct trace *trace = trace_read_part(path, TRACE_PART_CALLS, error);
    return trace ? model_build(trace) : NULL;
}

void unload_model(struct model *model)
{
    struct trace *trace = model->trace;
    model_free(model);
    trace_free(trace);
}

json_t *report_model(struct model *model, const struct profile *profile, GError **error)
{
    struct report report;
    json_t *json = NULL;
    bool is_sound = report_gather(&report, model, profile, error);
    if (is_sound && cli_wants_json())
        json = render_report_json(report.summary, &report.findings);
    else if (is_sound)
        render_report_text(stdout, report.summary, &report.findings, cli_max_rows());
    report_clear(&report);
    return json;
}

/* A damaged trace is no reason to withhold the others. */
static void add_to_job(struct job *job, const char *path, GError **error)
{
    g_autoptr(GError) damage = NULL;
    struct model *model = load_first_part(path, &damage);
    if (model) {
        struct profile *profile = machine_load(model, error);
        struct report report;
        if (report_gather(&report, model, profile, &damage))
            job_add(job, report.summary, &report.findings);
        report_clear(&report);
        profile_free(profile);
        unload_model(model);
    }
    if (damage)
        job_add_unreadable(job, damage->message);
}

static bool report_folder(const char *folder, json_t *reports, GError **error)
{
    g_autoptr(GPtrArray) paths = trace_list_folder(folder, error);
    struct job *job = job_new();
    for (guint i = 0; paths && i < paths->len && !*error; i++)
        add_to_job(job, paths->pdata[i], error);
    job_finish(job);
    if (!*error && !job->processes->len)
        (void)FAIL(error,
                   "%s is a folder with no trace that can be read. To record a job there, set "
                   "MEMSPY_OUTPUT to it.",
                   folder);
    if (!*error && cli_wants_json())
        json_array_append_new(reports, render_job_json(job));
    else if (!*error)
        render_job_text(stdout, job, cli_max_rows());
    job_free(job);
    return !*error;
}

static bool report_file(const char *path, json_t *reports, GError **error)
{
    struct model *model = load_first_part(path, error);
    if (!model)
        return false;
    struct profile *profile = machine_load(model, error);
    if (!*error)
        json_array_append_new(reports, report_model(model, profile, error));
    profile_free(profile);
    unload_model(model);
    return !*error;
}

int command_report(const struct command *command, char **words)
{
    g_auto(GStrv) paths = cli_parse(
        command, words, false, (const GOptionEntry *[]){machine_option, cli_output_options, NULL});
    if (!paths)
        return EXIT_BAD_INPUT;
    if (!*paths)
        return cli_fail("name a trace, as in: %s", command->example);
    json_auto_t *reports = json_array();
    for (char **path = paths; *path; path++) {
        g_autoptr(GError) error = NULL;
        if (path != paths && !cli_wants_json())
            putchar('\n');
        if (!(g_file_test(*path, G_FILE_TEST_IS_DIR) ? report_folder : report_file)(*path, reports,
                                                                                    &error))
            return cli_fail("%s", error->message);
    }
    if (cli_wants_json())
        cli_print_json(json_incref(paths[1] ? reports : json_array_get(reports, 0)));
    return 0;
}
