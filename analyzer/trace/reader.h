/* Reads a trace file: checks its header and its chunks, and has their records decoded. */
#pragma once

#include "trace/trace.h"

/* A file that was cut short is read as far as it goes. */
struct trace *trace_read(const char *path, GError **error);

/* Reads only the header; false unless the file starts as a trace of any version does. */
bool trace_peek(const char *path, struct trace_header *header);

/* The paths of the *.trace files in a folder, sorted. */
GPtrArray *trace_list_folder(const char *folder, GError **error);
