/* Deep recording: probes a few occurrences of each call site, between the program's calls.
 * doc/deep.md gives the method. */
#pragma once

#include "preload/record/call.h"

struct launch {
    CUfunction kernel;
    unsigned grid[3], block[3], shared_bytes;
    bool is_cooperative, has_attributes;
    void **arguments, **extra;
};

extern bool deep_is_on; /* set before the recording starts */

void deep_start(void);

/* These run before the driver is called, and after the call's record is written. */
void deep_before(struct call *call);
void deep_after(struct call *call);

/* Runs before the driver is called, so the launch's arguments may be invalid. */
void deep_before_launch(struct call *call, const struct launch *launch);

/* Notes the image that a module or library was loaded from. Does nothing at other depths. */
void deep_note_image(const void *handle, const void *image);
void deep_note_image_file(const void *handle, const char *path);
void deep_note_image_alias(const void *handle, const void *original);
