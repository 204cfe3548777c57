/* Faults that a recording shows, each with its site, its evidence and the change to make. */
#pragma once

#include "model/model.h"

struct finding {
    const char *id;
    uint32_t site;
    uint64_t count;
    uint64_t blocked_ns; /* measured time in the calls at fault */
    const char *evidence, *change;
};

/* An array of struct finding, costliest first. */
GArray *findings_find(const struct model *model);

/* The checks, a file each. */
void find_pageable_async_copies(const struct model *model, GArray *findings);
