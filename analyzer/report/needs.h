/* Whether a report's trace has the data that a finding or a rule needs. */
#pragma once

#include "report/report.h"

/* What to say of the trace if it lacks one of these NEEDS_ flags, with the remedy; or NULL. */
const char *report_lacks(const struct report *report, unsigned needs);
