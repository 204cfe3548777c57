/* The life of a recording: it starts with the program's first use of CUDA and ends at exit. */
#pragma once

#include <stdbool.h>

/* Whether calls are being recorded, after starting the recording if the driver is initialized. */
bool session_is_recording(void);

/* Notes that the program asked for a version of this call that the library has no hook for. */
void session_note_unhooked(const char *name);
