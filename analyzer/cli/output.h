/* A file that a command writes: it appears whole or not at all, and replaces nothing. */
#pragma once

#include <stdio.h>

#include "util/common.h"

struct output {
    const char *path; /* "-" for stdout */
    char *temporary;
    FILE *file;
};

/* Whether the path is free, or holds a file with one of the NULL-ended endings, to move aside. */
bool output_check(const char *path, const char *const *endings, GError **error);

bool output_open(struct output *output, const char *path, GError **error);

/* Puts the file in its place, or if `error` is already set, drops it. */
bool output_close(struct output *output, GError **error);

bool path_ends_with(const char *path, const char *const *endings);
