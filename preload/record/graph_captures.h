/* Counts the program's open stream captures, which a query of a stream can spoil. */
#pragma once

#include "preload/record/call.h"

/* A capture counts as open from before the call that begins it, until the call that ends it has
 * returned. Both functions take any call. */
void graph_captures_before(const struct call *call);
void graph_captures_after(const struct call *call);

bool graph_captures_are_open(void);
bool graph_captures_were_ever_open(void);
