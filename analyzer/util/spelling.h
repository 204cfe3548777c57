/* Guesses which word was meant. */
#pragma once

#include "util/common.h"

/* " Did you mean WORD?" for the nearest of the NULL-ended words, or "" if none is near. The caller
 * frees it. */
char *spelling_suggest(const char *typed, const char *const *words);
