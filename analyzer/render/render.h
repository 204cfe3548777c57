/* The outputs. They lay out what they are given, and compute nothing. */
#pragma once

#include <jansson.h>
#include <stdio.h>

#include "advice/advice.h"
#include "findings/findings.h"
#include "summary/summary.h"

/* Tables end after `max_rows`; the JSON has all rows. */
void render_report_text(FILE *out, const struct summary *summary, const GArray *findings,
                        guint max_rows);
void render_replay_text(FILE *out, const struct advice *advice, guint max_rows);

json_t *render_report_json(const struct summary *summary, const GArray *findings);
json_t *render_replay_json(const struct advice *advice);
