/* memspy replay */
#include <unistd.h>

#include "cli/steps.h"
#include "render/render.h"
#include "render/text.h"
#include "replay/limits.h"
#include "replay/replay.h"

static void show_progress(unsigned round, const char *mode);

static struct replay_options settings = {DEFAULT_MAX_MANAGED_BYTES, NONE, show_progress};

static gboolean set_max_managed(const char *option, const char *value, gpointer data,
                                GError **error)
{
    (void)data;
    return units_parse_bytes(value, &settings.max_managed_bytes) ||
           FAIL(error, "%s needs a size such as 256M or 2G, not \"%s\"", option, value);
}

static gboolean set_device(const char *option, const char *value, gpointer data, GError **error)
{
    (void)data;
    guint64 device;
    if (!g_ascii_string_to_unsigned(value, 10, 0, TRACE_MAX_DEVICES, &device, NULL))
        return FAIL(error, "%s needs a GPU's number, such as 0, not \"%s\"", option, value);
    settings.device = (uint32_t)device;
    return TRUE;
}

const GOptionEntry replay_options[] = {{"max-managed", 0, 0, G_OPTION_ARG_CALLBACK, set_max_managed,
                                        "Use at most this much managed memory (default 512M)",
                                        "SIZE"},
                                       {"device", 0, 0, G_OPTION_ARG_CALLBACK, set_device,
                                        "Replay on this GPU (default: the recorded one)", "N"},
                                       {0}};

static void clear_progress(void)
{
    if (isatty(STDERR_FILENO))
        fprintf(stderr, "\r%*s\r", TEXT_COLUMNS - 1, "");
}

/* One line that changes on a terminal, and elsewhere one line in all. */
static void show_progress(unsigned round, const char *mode)
{
    static bool has_started;
    clear_progress();
    if (isatty(STDERR_FILENO) && round)
        fprintf(stderr, "Replaying, round %u: %s", round, mode);
    else if (isatty(STDERR_FILENO))
        fprintf(stderr, "Warming up: %s", mode);
    else if (!has_started)
        cli_say("replaying in each mode, which takes about 10 s");
    has_started = true;
}

bool replay_model(const struct model *model, json_t **json, GError **error)
{
    struct pattern *pattern = pattern_build(model, error);
    struct estimates *estimates = pattern ? replay_pattern(pattern, &settings, error) : NULL;
    bool replayed = estimates != NULL;
    clear_progress();
    if (replayed) {
        struct advice advice = advice_choose(estimates);
        if (cli_wants_json())
            *json = render_replay_json(&advice);
        else
            render_replay_text(stdout, &advice, cli_max_rows());
        advice_clear(&advice);
    }
    estimates_free(estimates);
    pattern_free(pattern);
    return replayed;
}

int command_replay(const struct command *command, char **words)
{
    g_auto(GStrv) paths = cli_parse(
        command, words, false, (const GOptionEntry *[]){replay_options, cli_output_options, NULL});
    g_autoptr(GError) error = NULL;
    json_t *json = NULL;
    if (!paths)
        return EXIT_BAD_INPUT;
    if (g_strv_length(paths) != 1)
        return cli_fail("name one trace, as in: %s", command->example);
    struct model *model = load_model(*paths, &error);
    if (!model)
        return cli_fail("%s", error->message);
    bool replayed = replay_model(model, &json, &error);
    if (json)
        cli_print_json(json);
    else if (replayed)
        text_notes(stdout, model->notes);
    unload_model(model);
    return replayed ? 0 : cli_fail("%s", error->message);
}
