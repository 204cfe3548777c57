/* Runs a command with libmemspy.so preloaded, and waits for it. */
#pragma once

#include "util/common.h"

struct launch {
    char **command;
    const char *output, *depth; /* for MEMSPY_OUTPUT and MEMSPY_DEPTH; the depth may be NULL */
    bool stdout_to_stderr;
};

/* Gives the status as waitpid does. A command that cannot be run is an error. */
bool launch_and_wait(const struct launch *launch, int *status, GError **error);

/* Ends this process as the command ended: with its exit status, or by its signal. */
int launch_end_alike(int status);
