/* memspy report */
#include "cli/steps.h"
#include "render/render.h"
#include "trace/reader.h"

struct model *load_model(const char *path, GError **error)
{
    struct trace *trace = trace_read(path, error);
    return trace ? model_build(trace) : NULL;
}

void unload_model(struct model *model)
{
    struct trace *trace = model->trace;
    model_free(model);
    trace_free(trace);
}

json_t *report_model(const struct model *model, const struct profile *profile)
{
    struct summary *summary = summary_build(model);
    struct findings findings = findings_find(summary, profile);
    json_t *json = NULL;
    if (cli_wants_json())
        json = render_report_json(summary, &findings);
    else
        render_report_text(stdout, summary, &findings, cli_max_rows());
    findings_clear(&findings);
    summary_free(summary);
    return json;
}

/* A damaged trace is no reason to withhold the others. */
static void add_to_job(struct job *job, const char *path, GError **error)
{
    g_autoptr(GError) damage = NULL;
    struct model *model = load_model(path, &damage);
    if (!model) {
        job_add_unreadable(job, damage->message);
        return;
    }
    struct profile *profile = machine_load(model, error);
    struct summary *summary = summary_build(model);
    struct findings findings = findings_find(summary, profile);
    job_add(job, summary, &findings);
    findings_clear(&findings);
    summary_free(summary);
    profile_free(profile);
    unload_model(model);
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
    struct model *model = load_model(path, error);
    if (!model)
        return false;
    struct profile *profile = machine_load(model, error);
    if (!*error)
        json_array_append_new(reports, report_model(model, profile));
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
