/* A small program that tests edit, move and build again. */
#include "driver_program.h"

#define BYTES (4 << 20)

static char input[BYTES], weights[BYTES], output[BYTES];

int main(void)
{
    CUdeviceptr device;
    CUstream stream;
    start_gpu();
    MUST(cuStreamCreate(&stream, 0));
    MUST(cuMemAlloc(&device, BYTES));
    for (int i = 0; i < 10; i++) {
        MUST(cuMemcpyHtoDAsync(device, input, BYTES, stream));       /* site: input */
        MUST(cuMemcpyHtoDAsync(device, weights, BYTES / 2, stream)); /* site: weights */
        add_one(device, device, 1, 300000, stream);
        MUST(cuMemcpyDtoHAsync(output, device, BYTES, stream)); /* site: output */
        MUST(cuStreamSynchronize(stream));
    }
    MUST(cuMemFree(device));
    return 0;
}
