/* Finds the function at an address by a module's symbol table. libdw's own search reads the whole
 * table for each address, and a framework's library has hundreds of thousands of symbols. */
#pragma once

#include <elfutils/libdwfl.h>

#include "util/common.h"

/* The names belong to the module. Release the result with g_array_unref. */
GArray *functions_list(Dwfl_Module *module);

/* Returns the symbol's name, or NULL if no function covers the address. */
const char *functions_find(GArray *functions, uint64_t address);
