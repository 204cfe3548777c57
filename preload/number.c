#include "number.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#define LIMIT_BITS 62

static const char *read_digits(const char *text, int base, uint64_t *number)
{
    char *rest;
    *number = strtoull(text, &rest, base);
    return isxdigit((unsigned char)*text) && rest != text && !(*number >> LIMIT_BITS) ? rest : NULL;
}

bool number_read(const char *text, int base, uint64_t *number)
{
    const char *rest = read_digits(text, base, number);
    return rest && !*rest;
}

bool number_read_size(const char *text, uint64_t *bytes)
{
    static const char prefixes[] = "KMG";
    uint64_t number;
    const char *rest = read_digits(text, 10, &number);
    const char *prefix = rest && *rest ? strchr(prefixes, toupper((unsigned char)*rest)) : NULL;
    long shift = prefix ? 10 * (prefix - prefixes + 1) : 0;
    if (!rest || rest[prefix != NULL] || number >> (LIMIT_BITS - shift))
        return false;
    *bytes = number << shift;
    return true;
}
