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

json_t *report_model(const struct model *model)
{
    struct summary *summary = summary_build(model);
    g_autoptr(GArray) findings = findings_find(model);
    json_t *json = NULL;
    if (cli_wants_json())
        json = render_report_json(summary, findings);
    else
        render_report_text(stdout, summary, findings, cli_max_rows());
    summary_free(summary);
    return json;
}

int command_report(const struct command *command, char **words)
{
    g_auto(GStrv) paths =
        cli_parse(command, words, false, (const GOptionEntry *[]){cli_output_options, NULL});
    if (!paths)
        return EXIT_BAD_INPUT;
    if (!*paths)
        return cli_fail("name a trace, as in: %s", command->example);
    json_auto_t *reports = json_array();
    for (char **path = paths; *path; path++) {
        g_autoptr(GError) error = NULL;
        struct model *model = load_model(*path, &error);
        if (!model)
            return cli_fail("%s", error->message);
        if (path != paths && !cli_wants_json())
            putchar('\n');
        json_array_append_new(reports, report_model(model));
        unload_model(model);
    }
    if (cli_wants_json())
        cli_print_json(json_incref(paths[1] ? reports : json_array_get(reports, 0)));
    return 0;
}
