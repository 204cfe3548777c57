/* What every file of the analyzer needs: GLib, typed access to its arrays, and errors. */
#pragma once

#include <glib.h>
#include <inttypes.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#include "util/thresholds.h"

#define NONE UINT32_MAX /* an index that refers to nothing */

#define KIB 1024ull
#define MIB (1024 * KIB)
#define GIB (1024 * MIB)

#define CACHE_LINE_BYTES 64
#define PAGE_BYTES (4 * KIB) /* the smallest page size of any host */
#define HUGE_PAGE_BYTES (2 * MIB)
#define MIGRATION_BYTES (64 * KIB) /* the least that a fault on managed memory moves */

#define EMPTY_KERNEL_NS 1000 /* the time to start and end, which any kernel's duration includes */

/* An empty array. It has room for one item, so that its data is never NULL. */
#define ARRAY_OF(type) g_array_sized_new(FALSE, TRUE, sizeof(type), 1)
#define AT(array, type, index) ((type *)(void *)(array)->data + (index))
#define FOR_EACH(type, item, array)                                                                \
    for (__auto_type item = AT(array, type, 0); (item) && (item) < AT(array, type, (array)->len);  \
         (item)++)

/* Appends a copy of the item, and returns its index. */
static inline uint32_t array_add(GArray *array, const void *item)
{
    return g_array_append_vals(array, item, 1)->len - 1;
}

/* A copy that g_free releases, or NULL for no bytes. JetPack 5's GLib has no g_memdup2. */
static inline void *copy_of(const void *bytes, size_t size)
{
    return size ? memcpy(g_malloc(size), bytes, size) : NULL;
}

/* Allocates a struct with these initializers. Release it with g_free. */
#define NEW_STRUCT(type, ...) ((type *)copy_of(&(type){__VA_ARGS__}, sizeof(type)))

/* Calls `release` on each of the pointers that is not NULL. */
#define RELEASE_ALL(release, ...)                                                                  \
    do {                                                                                           \
        void *all[] = {__VA_ARGS__};                                                               \
        for (size_t each = 0; each < G_N_ELEMENTS(all); each++)                                    \
            if (all[each])                                                                         \
                release(all[each]);                                                                \
    } while (0)

#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

/* a - b, or 0 where that would be negative. */
static inline uint64_t excess(uint64_t a, uint64_t b)
{
    return a > b ? a - b : 0;
}

/* A cast from a floating-point number that does not fit is undefined behaviour, and a damaged trace
 * can give any number. So the analyzer converts only with these two, and .ci/lint checks that.
 * They drop the fraction, and stop at a size that leaves room for a few additions. */
#define LARGEST_WHOLE_NUMBER 0x1p62

/* 0 for a negative number and for NaN. */
static inline uint64_t whole_number(double number)
{
    return number > 0 ? (uint64_t)(int64_t)MIN(number, LARGEST_WHOLE_NUMBER) : 0;
}

static inline int64_t signed_whole_number(double number)
{
    return number < 0 ? -(int64_t)whole_number(-number) : (int64_t)whole_number(number);
}

/* Sets an error and evaluates to false. The text should name the cause and the remedy. */
#define FAIL(error, ...)                                                                           \
    (g_set_error(error, g_quark_from_static_string("memspy"), 0, __VA_ARGS__), false)

/* Notes are sentences for the user, kept in a GPtrArray that owns them. */
#define ADD_NOTE(notes, ...) g_ptr_array_add(notes, g_strdup_printf(__VA_ARGS__))

/* An array of indexes that are all NONE. The caller frees it. */
static inline uint32_t *new_nones(uint32_t count)
{
    uint32_t *nones = g_new(uint32_t, count);
    for (uint32_t i = 0; i < count; i++)
        nones[i] = NONE;
    return nones;
}
