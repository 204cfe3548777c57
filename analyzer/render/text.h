/* Writes text for a terminal: wrapped to its usual width, and with no control characters. */
#pragma once

#include <stdio.h>

#include "model/model.h"
#include "util/units.h"

#define TEXT_COLUMNS 80

/* The text with invalid UTF-8, control and direction characters escaped. The caller frees it. */
char *text_escape(const char *text);

void text_line(FILE *out, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* Wraps at spaces. The first line is indented by `indent`, and the others by `hang`. */
void text_wrap(FILE *out, int indent, int hang, const char *format, ...) G_GNUC_PRINTF(4, 5);

/* "cudaMalloc at file:line in function, from file:line", wrapped and indented. */
void text_site(FILE *out, int indent, const char *prefix, const struct site *site);

/* "file:line", or the best that is known. The caller frees it. */
char *text_place(const struct site *site);

void text_notes(FILE *out, const GPtrArray *notes);

/* Says how many of a table's rows were left out, if any. */
void text_rest(FILE *out, guint count, guint max_rows);
