/* What every file of the library needs: the clock, hashing, thread-local and exported symbols. */
#pragma once

#include <stdint.h>
#include <time.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#define EXPORTED __attribute__((visibility("default")))
/* The default TLS model may call malloc on a thread's first access. */
#define THREAD_LOCAL __thread __attribute__((tls_model("initial-exec")))
/* For what a sanitizer calls, through dlsym, before it has started. */
#define UNSANITIZED __attribute__((no_sanitize("address", "thread")))
#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

/* Any function, for tables of them. */
typedef void (*function_t)(void);

static inline uint64_t clock_now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000000u + (uint64_t)now.tv_nsec;
}

static inline uint64_t hash_bytes(const void *bytes, size_t size, uint64_t seed)
{
    return XXH64(bytes, size, seed);
}
