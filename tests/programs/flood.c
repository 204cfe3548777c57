/* Makes the calls of workloads/storm.cu on the fake driver, as many as the argument says. Prints
 * the ns that each took, and the process's peak memory in KiB. */
#include <stdlib.h>
#include <sys/resource.h>

#include "driver_program.h"
#include "tests/fake/fake.h"

#define BYTES 6144

int main(int argc, char **argv)
{
    long calls = argc > 1 ? strtol(argv[1], NULL, 10) : 1000, turns = calls * 4 / 11;
    CUdeviceptr device;
    CUstream stream;
    void *host;
    start_gpu();
    MUST(cuMemAlloc(&device, BYTES));
    MUST(cuMemHostAlloc(&host, BYTES, 0));
    MUST(cuStreamCreate(&stream, 0));
    uint64_t start_ns = fake_now_ns();
    for (long i = 0; i < turns; i++)
        add_one(device, device, 1, 100, stream);
    for (long i = 0; i < turns; i++)
        MUST(cuMemcpyHtoDAsync(device, host, BYTES / 8, stream));
    for (long i = 0; i < turns / 4; i++) {
        MUST(cuMemcpyHtoDAsync(device, host, BYTES / 8, stream));
        add_one(device, device, 1, 100, stream);
        MUST(cuStreamSynchronize(stream));
    }
    struct rusage usage;
    MUST(getrusage(RUSAGE_SELF, &usage));
    printf("%.0f %ld\n", (double)(fake_now_ns() - start_ns) / (double)calls, usage.ru_maxrss);
    return 0;
}
