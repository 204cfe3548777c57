/* Turns CUPTI's activity records into trace records. */
#pragma once

#include "cupti_library.h"
#include "lane.h"

void activity_record_write(struct lane *lane, const CUpti_Activity *record, uint32_t cupti_version);
