/* Records which loaded file an address belongs to, with its build id. */
#pragma once

#include "lane.h"

/* Writes a module record for each of these addresses whose module the lane has not yet written. */
void modules_write(struct lane *lane, void *const *addresses, size_t count);
