/* Turns CUPTI's activity records into trace records. */
#pragma once

#include "cupti_library.h"
#include "lane.h"

/* Calls that ended before `from_ns` are left out. */
void activity_record_write(struct lane *lane, const CUpti_Activity *record, uint32_t cupti_version,
                           uint64_t from_ns);
