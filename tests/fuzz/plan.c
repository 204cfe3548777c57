/* Reads a plan. A refusal must be one line of plain text. */
#include <string.h>

#include "fuzz.h"
#include "preload/plan/rules.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    struct rules *rules = calloc(1, sizeof(*rules));
    char *text = strndup((const char *)bytes, size);
    if (rules_parse(rules, text) == (*rules->problem != '\0'))
        abort();
    for (const char *c = rules->problem; *c; c++)
        if (*c < ' ' || *c > '~')
            abort();
    free(text);
    free(rules);
    return 0;
}
