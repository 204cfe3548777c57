/* memspy run: record, replay and report in one go, with the recommendation first. */
#include <stdio.h>
#include <sys/wait.h>

#include "cli/launch.h"
#include "cli/load.h"
#include "cli/steps.h"

/* `replayed` is NULL if the replay failed, with that error. */
static json_t *show_report(struct model *model, const struct replayed *replayed,
                           const GError *failure, GError **error)
{
    g_autoptr(GError) unpriced = NULL;
    struct profile *profile = machine_load_recorded(model, &unpriced);
    struct report report;
    if (unpriced)
        cli_say("%s", unpriced->message);
    if (page_path)
        page_gather_and_write(&report, model, profile, replayed, failure ? failure->message : NULL,
                              error);
    else
        report_gather_whole(&report, model, profile);
    json_t *json = report_show(&report);
    report_clear(&report);
    profile_free(profile);
    return json;
}

/* The report is worth having even where the replay fails. */
static int analyze(const char *path)
{
    g_autoptr(GError) error = NULL, unwritten = NULL;
    struct model *model = load_model(path, &error);
    if (!model)
        return cli_fail("%s", error->message);
    if (!cli_wants_json())
        putchar('\n');
    struct replayed result;
    bool replayed = replay_model(model, NULL, &result, &error);
    json_t *replay = replayed ? replay_show(&result) : NULL;
    if (replayed && !cli_wants_json())
        putchar('\n');
    json_t *report = show_report(model, replayed ? &result : NULL, error, &unwritten);
    if (report)
        cli_print_json(json_pack("{so so?}", "report", report, "replay", replay));
    if (replayed)
        replay_clear(&result);
    unload_model(model);
    if (unwritten)
        cli_say("%s", unwritten->message);
    return error ? cli_fail("%s", error->message) : unwritten ? EXIT_BAD_INPUT : 0;
}

int command_run(const struct command *command, char **words)
{
    g_auto(GStrv) rest = cli_parse(command, words, true,
                                   (const GOptionEntry *[]){record_options, page_options,
                                                            gpu_options, cli_output_options, NULL});
    g_autoptr(GError) error = NULL;
    struct recording recording = {0};
    if (!rest)
        return EXIT_BAD_INPUT;
    struct launch launch = {.command = rest, .depth = "deep", .stdout_to_stderr = cli_wants_json()};
    if (!page_check_options(&error) || !record_command(launch, &recording, &error))
        return cli_fail("%s", error->message);
    g_autofree char *path = recording.path;
    if (recording.status == 0)
        return path ? analyze(path) : EXIT_BAD_INPUT;
    if (path)
        cli_say("%s failed, so there is no advice. For what it did until then: memspy report %s",
                rest[0], path);
    return launch_end_alike(recording.status);
}
