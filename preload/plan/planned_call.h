/* One hooked call under a plan, and the functions of the hook table's plan column. */
#pragma once

#include "preload/plan/registrations.h"
#include "preload/record/call.h"

struct planned_call {
    struct call *call;
    function_t next;
    CUresult result;
    bool is_done; /* the driver need not be called */

    unsigned ticket; /* from gate_enter, or 0 */

    /* The rest is used only for copies. */
    const struct trace_region *staged_side; /* the pageable side, if a rule says to stage it */
    unsigned generation;
    struct registration *registration;
    bool must_wait;
    void *bounce;
};

/* The hook calls these around each attempt. A copy or launch is described first if
 * planned_call_begin_preview returns true, and the call is repeated if planned_call_end does. */
bool planned_call_begin_preview(struct planned_call *planned);
void planned_call_enter_stream(struct planned_call *planned, uint64_t stream);
void planned_call_prepare(struct planned_call *planned);
bool planned_call_end(struct planned_call *planned);

/* copies.c */

void copies_prepare(struct planned_call *planned);
bool copies_finish(struct planned_call *planned);

/* Returns the source to use for an asynchronous upload. A registered source is copied to a pageable
 * buffer if the call would otherwise have to wait for its stream. */
const void *plan_bounce_upload(struct planned_call *planned, const void *from, size_t size);

/* Undoes the plan's registration of memory that the program is about to register or unregister. */
void plan_unregister(const void *address, size_t size);

/* The address to query the driver with, so that memory which a plan registered looks pageable. */
CUdeviceptr plan_query_address(CUdeviceptr address);
void plan_pointer_attributes(struct planned_call *planned, unsigned count,
                             CUpointer_attribute *names, void **values, CUdeviceptr address);

/* staged_shapes.c. Each makes the copy and sets is_done, or leaves it to the driver. */

void plan_stage_flat(struct planned_call *planned);
void plan_stage_2d(struct planned_call *planned, const CUDA_MEMCPY2D *copy);
void plan_stage_3d(struct planned_call *planned, const CUDA_MEMCPY3D *copy);

/* allocations.c */

void plan_alloc_device(struct planned_call *planned, CUdeviceptr *address, size_t size);
void plan_alloc_host(struct planned_call *planned, void **address, size_t size, unsigned flags);
void plan_alloc_managed(struct planned_call *planned, CUdeviceptr *address, size_t size,
                        unsigned flags);
void plan_free(struct planned_call *planned, CUdeviceptr address, bool as_host);

/* planned_call.c */

void plan_before_context_ends(void);
