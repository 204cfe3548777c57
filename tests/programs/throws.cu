// Throws through frames that made CUDA calls, and prints whose unwinder did it. Only host code.
#include <cuda.h>
#include <dlfcn.h>

#include <cstdio>
#include <cstring>
#include <stdexcept>

struct Buffer {
    CUdeviceptr address = 0;
    Buffer()
    {
        cuMemAlloc(&address, 4096);
    }
    ~Buffer()
    {
        cuMemFree(address);
    }
};

static void fail_with_a_buffer()
{
    Buffer buffer;
    throw std::runtime_error("expected");
}

int main()
{
    int caught = 0;
    cuInit(0);
    for (int i = 0; i < 100; i++) {
        try {
            fail_with_a_buffer();
        } catch (const std::runtime_error &) {
            caught++;
        }
    }
    Dl_info unwinder;
    dladdr(dlsym(RTLD_DEFAULT, "_Unwind_RaiseException"), &unwinder);
    printf("%d caught by %s\n", caught, strrchr(unwinder.dli_fname, '/') + 1);
    return 0;
}
