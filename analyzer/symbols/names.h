/* Turns linker names into the names that programmers wrote. Results are the caller's to free. */
#pragma once

/* The name itself, if it is not a mangled one. */
char *name_demangle(const char *symbol);

/* Demangled, without return type, template arguments and parameters. */
char *name_shorten(const char *symbol);
