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

static inline uint64_t clock_read_ns(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (uint64_t)now.tv_sec * 1000000000u + (uint64_t)now.tv_nsec;
}

static inline uint64_t clock_now_ns(void)
{
    return clock_read_ns(CLOCK_MONOTONIC);
}

/* Stirs one word into a hash, with a single multiplication. */
static inline uint64_t hash_word(uint64_t hash, uint64_t word)
{
    __uint128_t product = (__uint128_t)(hash ^ word ^ 0x2d358dccaa6c78a5u) * 0x9e3779b97f4a7c15u;
    return (uint64_t)product ^ (uint64_t)(product >> 64);
}

/* The words' multiplications do not wait for each other. */
static inline uint64_t hash_fields(const uint64_t *words, size_t count)
{
    uint64_t hash = 0;
#pragma GCC unroll 8
    for (size_t i = 0; i < count; i++)
        hash += hash_word(0x8bb84b93962eacc9u * (i + 1), words[i]);
    return hash;
}

static inline uint64_t hash_bytes(const void *bytes, size_t size, uint64_t seed)
{
    return XXH64(bytes, size, seed);
}
