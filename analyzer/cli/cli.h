/* What the subcommands share: their table, option parsing, and how they print and fail. */
#pragma once

#include <jansson.h>

#include "util/common.h"

#define EXIT_CHECK_FAILED 1
#define EXIT_BAD_INPUT 2

struct command {
    const char *name, *arguments, *summary, *details;
    const char *examples[5];
    int (*main)(const struct command *command, char **words);
};

extern const struct command commands[]; /* the last has no name */

int command_record(const struct command *command, char **words);
int command_report(const struct command *command, char **words);
int command_replay(const struct command *command, char **words);
int command_calibrate(const struct command *command, char **words);
int command_strip(const struct command *command, char **words);
int command_try(const struct command *command, char **words);
int command_check(const struct command *command, char **words);
int command_diff(const struct command *command, char **words);
int command_doctor(const struct command *command, char **words);
int command_export(const struct command *command, char **words);
int command_run(const struct command *command, char **words);

/* Parses the NULL-ended list of option tables, and returns the other words, or NULL after saying
 * what is wrong. With `takes_command`, options end at the first word that is not one. */
char **cli_parse(const struct command *command, char **words, bool takes_command,
                 const GOptionEntry *const *tables);

bool cli_parse_size(const char *option, const char *value, uint64_t *bytes, GError **error);

/* Both print to stderr. cli_fail returns EXIT_BAD_INPUT. */
void cli_say(const char *format, ...) G_GNUC_PRINTF(1, 2);
#define cli_fail(...) (cli_say(__VA_ARGS__), EXIT_BAD_INPUT)

/* One line that changes, and only on a terminal. */
void cli_progress(const char *format, ...) G_GNUC_PRINTF(1, 2);
void cli_progress_end(void);

/* Renames the file to PATH.old1, or the next free number, and says so. */
bool cli_move_aside(const char *path, GError **error);

/* --json, and with it --all */
extern const GOptionEntry cli_output_options[];
#define cli_json_option (cli_output_options + 1)
bool cli_wants_json(void);
guint cli_max_rows(void);

/* Prints the value and releases it. */
void cli_print_json(json_t *value);
