/* Appends a trace's resolved symbols and its sources' digests to its file, so that it names its
 * sites on any machine. */
#pragma once

#include "trace/trace.h"

/* The file must have no symbols yet, and no writer. On failure it is left as it was. */
bool trace_embed_symbols(const struct trace *trace, GError **error);
