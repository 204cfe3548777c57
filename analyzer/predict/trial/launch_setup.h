/* Sets up a captured launch in this process: loads its code, and makes a copy of each allocation
 * that it points into, in whichever mode is being tried. */
#pragma once

#include "machine/modes/modes.h"
#include "predict/pattern/measured_kernels.h"
#include "trace/deep.h"

struct allocation {
    uint64_t address, size_bytes;        /* as recorded */
    const struct buffer *buffer;         /* NULL if the model has none there */
    GPtrArray *pieces;                   /* the struct trace_piece_use of its captured contents */
    CUdeviceptr original;                /* on the device, and never given to the kernel */
    struct block blocks[MODE_COUNT + 1]; /* made on first use */
    enum mode mode;                      /* for the next launch */
};

struct launch_setup {
    const struct gpu *gpu;
    const struct model *model;
    const struct trace_capture *capture;
    CUmodule module;
    CUfunction kernel;
    CUevent events[2];
    GArray *allocs;
};

/* Lists the allocations, but does not use the GPU yet. */
void setup_init(struct launch_setup *setup, const struct gpu *gpu, const struct model *model,
                const struct trace_capture *capture, uint32_t call);
CUresult setup_load(struct launch_setup *setup, const char *name);
void setup_clear(struct launch_setup *setup);

/* Gives each allocation its recorded content, in its mode; managed pages end up with the CPU. */
CUresult setup_reset(struct launch_setup *setup);

/* The time between two events around the kernel, or around an empty one. */
CUresult setup_time_launch(struct launch_setup *setup, bool is_empty, double *ns);

/* Whether the kernel changed what was captured between these offsets of the allocation, which must
 * be in mapped memory. */
bool setup_was_written(const struct launch_setup *setup, const struct allocation *alloc,
                       uint64_t start, uint64_t end);
