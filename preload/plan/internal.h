/* What the files of plan/ share among themselves. */
#pragma once

#include "preload/intercept/driver.h"
#include "preload/plan/plan.h"
#include "preload/record/call.h"

/* sites.c */

/* Returns false and sets the rules' `problem` if the plan is for another build. */
bool sites_start(struct rules *rules);

/* The first rule with one of these actions whose frames are all in the stack, in order; or NULL. */
const struct rule *sites_match(struct call *call, unsigned actions);

/* A quick test that returns false only if no rule can match. */
bool sites_may_match(struct call *call, unsigned actions);

/* allocation_table.c */

enum allocation_kind {
    ALLOCATION_DEVICE,
    ALLOCATION_PINNED,
    ALLOCATION_MAPPED, /* pinned, in place of device memory */
    ALLOCATION_MANAGED,
};

struct allocation {
    CUdeviceptr address;
    size_t size_bytes;
    const struct rule *rule;
    enum allocation_kind kind;
    unsigned flags;
    CUcontext context;
};

/* Gives `wanted` the address of a matching spare allocation, if there is one. */
bool allocations_reuse(struct allocation *wanted);

/* Adds a new allocation. If the table is full, frees the allocation and returns false. */
bool allocations_add(const struct allocation *allocation);

/* Frees an allocation or keeps it as a spare, in both cases waiting as the driver would. Returns
 * false if the address is not in the table. */
bool allocations_free(CUdeviceptr address, bool as_host, CUresult *result);

/* Frees all spare allocations, and returns whether there were any. */
bool allocations_drop_spares(void);

uint64_t allocations_managed_bytes(void);

/* An allocation is prefetched for the first kernel after each possible access by the CPU. */
bool allocations_want_prefetches(void);
void allocations_note_cpu_access(void);
void allocations_prefetch(CUdeviceptr pointer, CUstream stream);

/* staging.c */

/* Makes the copy, or returns false to leave it to the driver. `device` is from its first byte on
 * the GPU to its last, and `ticket` is the call's own from gate_enter. */
bool staging_copy(struct stage_copy *copy, struct address_range device, unsigned ticket);
void staging_print_totals(void);

/* span.c */

bool span_is_asked_for(void);
bool span_start(void);
void span_note_allocation(void);
void span_extend(void);
void span_write(void);

/* plan.c */

/* Appends to the file that the environment variable names, if there is one. */
bool plan_append_line(const char *variable, const char *line, size_t size);

/* anonymous_memory.c */

bool memory_is_private_anonymous(struct address_range addresses);

/* huge_pages.c */

/* Returns whether the range, all of which is about to be written, will get huge pages. */
bool huge_pages_advise(struct address_range addresses);

/* A program that has asked for small pages anywhere gets no huge ones. */
void huge_pages_note_refusal(void);

/* mremap fails on a mapping that the advice has split. Returns whether to try it again. */
bool huge_pages_rejoin(void *start, size_t size_bytes);

/* numa.c */

#define NUMA_MAX_NODES 1024

struct numa_policy {
    int mode;
    unsigned long nodes[NUMA_MAX_NODES / (8 * sizeof(long))];
};

/* The current GPU's node, or -1. */
int numa_gpu_node(void);

/* Makes the thread's new pages come from the GPU's node, or returns false. Passing `before` to
 * numa_set_policy undoes this. */
bool numa_prefer_gpu_node(struct numa_policy *before);
bool numa_set_policy(const struct numa_policy *before);

/* Moves existing pages to the GPU's node. */
bool numa_move_to_gpu_node(void *start, size_t size_bytes);

/* mlock_canary.c */

/* Returns false if the pages cannot be locked, or if the program has locked them itself. */
bool canary_set(struct address_range pages);
bool canary_is_intact(struct address_range pages);
void canary_remove(struct address_range pages);
