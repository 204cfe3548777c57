// Calls one function of the driver both past memspy's library and through it. Processes differ by
// more than the library costs, so a small cost shows only when one process times both sides.
#pragma once
#include <cuda.h>
#include <dlfcn.h>

#include "modes.cuh"

enum Side {
    DIRECT,
    HOOKED,
    SIDE_COUNT
};

// Every other round is backwards, so that no side gains from its place.
static Side side_in_turn(size_t round, int turn)
{
    return (Side)((round + turn) % SIDE_COUNT);
}

// The library hands out its hooks by replacing dlsym, so the C library's own finds the driver's.
static void *driver_function(const char *name, Side side)
{
    void *driver = dlopen("libcuda.so.1", RTLD_NOW);
    auto own_dlsym = (decltype(&dlsym))dlsym(dlopen("libdl.so.2", RTLD_NOW), "dlsym");
    if (own_dlsym(driver, name) == dlsym(driver, name)) {
        fprintf(stderr, "%s is not hooked: run this under memspy\n", name);
        exit(2);
    }
    return side == DIRECT ? own_dlsym(driver, name) : dlsym(driver, name);
}

#define DRIVER_FUNCTION(name, side) ((decltype(&name))driver_function(#name, side))
#define CHECK_DRIVER(call) CHECK((cudaError_t)(call))
