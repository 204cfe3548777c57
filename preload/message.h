/* Lines for the user, written to the program's stderr without touching its stdio. */
#pragma once

/* Remembers which file stderr is, so that a descriptor reused for data is never written to. */
void message_init(void);
void message_print(const char *format, ...) __attribute__((format(printf, 1, 2)));
