/* memspy run: record, replay and report in one go, with the recommendation first. */
#include <stdio.h>
#include <sys/wait.h>

#include "cli/launch.h"
#include "cli/steps.h"

/* The report is worth having even where the replay fails. */
static int analyze(const char *path)
{
    g_autoptr(GError) error = NULL;
    struct model *model = load_model(path, &error);
    if (!model)
        return cli_fail("%s", error->message);
    json_t *replay = NULL;
    if (!cli_wants_json())
        putchar('\n');
    struct replayed result;
    bool replayed = replay_model(model, NULL, &result, &error);
    if (replayed) {
        replay = replay_show(&result);
        replay_clear(&result);
    }
    if (replayed && !cli_wants_json())
        putchar('\n');
    g_autoptr(GError) unpriced = NULL;
    struct profile *profile = machine_load_recorded(model, &unpriced);
    if (unpriced)
        cli_say("%s", unpriced->message);
    json_t *report = report_model(model, profile, NULL);
    profile_free(profile);
    if (report)
        cli_print_json(json_pack("{so so?}", "report", report, "replay", replay));
    unload_model(model);
    return replayed ? 0 : cli_fail("%s", error->message);
}

int command_run(const struct command *command, char **words)
{
    g_auto(GStrv) rest =
        cli_parse(command, words, true,
                  (const GOptionEntry *[]){record_options, gpu_options, cli_output_options, NULL});
    g_autoptr(GError) error = NULL;
    struct recording recording = {0};
    if (!rest)
        return EXIT_BAD_INPUT;
    struct launch launch = {.command = rest, .depth = "deep", .stdout_to_stderr = cli_wants_json()};
    if (!record_command(launch, &recording, &error))
        return cli_fail("%s", error->message);
    g_autofree char *path = recording.path;
    if (recording.status == 0)
        return path ? analyze(path) : EXIT_BAD_INPUT;
    if (path)
        cli_say("%s failed, so there is no advice. For what it did until then: memspy report %s",
                rest[0], path);
    return launch_end_alike(recording.status);
}
