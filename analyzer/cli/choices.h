/* The words that some options take, for checking them and for the shell's completion. */
#pragma once

#include "util/common.h"

/* NULL for an option that takes no such word. The caller frees them. */
char **choices_list(const char *option);

bool choices_check(const char *option, const char *value, GError **error);
