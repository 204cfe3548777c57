/* Lets a test program's argument pick one of its functions. */
#pragma once

#include <string.h>

struct scenario {
    const char *name;
    void (*run)(void);
};

/* clang-format off */
#define SCENARIO(name) {#name, name}
/* clang-format on */

/* The list ends with an empty entry. Gives the exit status. */
static inline int run_scenario(const struct scenario *scenarios, const char *name)
{
    for (; name && scenarios->name; scenarios++) {
        if (strcmp(name, scenarios->name) == 0) {
            scenarios->run();
            return 0;
        }
    }
    return 2;
}
