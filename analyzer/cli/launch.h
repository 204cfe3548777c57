/* Runs a command with libmemspy.so preloaded, and waits for it. */
#pragma once

#include "util/common.h"

#define LIBRARY "libmemspy.so"

struct launch {
    char **command;
    /* The library is preloaded to record to `output`, or else to apply `plan`, or else not at all.
     */
    const char *output, *depth; /* the depth may be NULL */
    const char *plan, *counts;
    const char *streams[3]; /* files in place of stdin, stdout and stderr; or NULL */
    bool stdout_to_stderr;
    unsigned limit_s; /* after which it is killed; 0 for never */
};

/* Installed beside bin/, in the build folder, or where configure was told; else NULL. The caller
 * frees it. */
char *launch_find_library(void);

/* Gives the status as waitpid does. A command that cannot be run is an error. */
bool launch_and_wait(const struct launch *launch, int *status, GError **error);

/* The shell command that runs a command with a plan. The caller frees it. */
char *launch_spell(char **command, const char *plan);

/* Ends this process as the command ended: with its exit status, or by its signal. */
int launch_end_alike(int status);
