/* Another preloaded library, which finds what it wraps in the two usual ways. */
#include <cuda.h>
#include <dlfcn.h>
#include <stdio.h>
#include <unistd.h>

/* If RTLD_NEXT were taken from memspy's place in the order, this would call itself. */
int nice(int inc)
{
    return 100 + ((int (*)(int))dlsym(RTLD_NEXT, "nice"))(inc);
}

CUresult cuMemAlloc(CUdeviceptr *dptr, size_t bytesize)
{
    void *driver = dlopen("libcuda.so.1", RTLD_NOW);
    puts("interposed");
    return ((__typeof__(cuMemAlloc) *)dlsym(driver, "cuMemAlloc_v2"))(dptr, bytesize);
}
