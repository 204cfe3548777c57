/* workloads/storm.cu for the fake driver: the same loops, argument and output. */
#include <stdlib.h>

#include "driver_program.h"
#include "tests/fake/fake.h"

#define BYTES 768

static CUdeviceptr device;
static CUstream stream;
static void *host;

static void launch(void)
{
    add_one(device, device, 1, 100, stream);
}

static void copy(void)
{
    MUST(cuMemcpyHtoDAsync(device, host, BYTES, stream));
}

static void all_three(void)
{
    copy();
    launch();
    MUST(cuStreamSynchronize(stream));
}

static void time_loop(const char *name, long calls, void (*body)(void))
{
    uint64_t start_ns = fake_now_ns();
    for (long i = 0; i < calls; i++)
        body();
    printf("%s %.3f ", name, (double)(fake_now_ns() - start_ns) / 1e3 / (double)calls);
}

int main(int argc, char **argv)
{
    long calls = argc > 1 ? strtol(argv[1], NULL, 10) : 100000;
    start_gpu();
    MUST(cuMemAlloc(&device, BYTES));
    MUST(cuMemHostAlloc(&host, BYTES, 0));
    MUST(cuStreamCreate(&stream, 0));
    time_loop("launch", calls, launch);
    time_loop("copy", calls, copy);
    time_loop("copy+launch+sync", calls / 4, all_three);
    puts("");
    return 0;
}
