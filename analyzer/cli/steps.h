/* The steps that `memspy run` shares with `record`, `report` and `replay`. */
#pragma once

#include "cli/cli.h"
#include "model/model.h"

/* record.c */

extern const GOptionEntry record_options[];

struct recording {
    char *path; /* NULL if the program wrote no trace; the caller frees it */
    int status; /* as waitpid gives it */
};

bool record_command(char **command, bool stdout_to_stderr, struct recording *recording,
                    GError **error);

/* report.c; these and the next print the text, or with --json return the object */

struct model *load_model(const char *path, GError **error);
void unload_model(struct model *model);
json_t *report_model(const struct model *model);

/* replay.c */

extern const GOptionEntry replay_options[];
bool replay_model(const struct model *model, json_t **json, GError **error);
