/* Puts host memory on the NUMA node of the current GPU. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#define NEAR_MAX_NODES 1024

struct node_policy {
    int mode;
    unsigned long nodes[NEAR_MAX_NODES / (8 * sizeof(long))];
};

/* Until near_end, the thread's new pages come from that node. False if they cannot. */
bool near_begin(struct node_policy *before);
void near_end(const struct node_policy *before);

/* Moves pages that exist already. */
bool near_move(void *start, size_t size_bytes);
