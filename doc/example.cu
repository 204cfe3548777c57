// The program of `./bootstrap demo`: it filters frames in four streams, and looks as if its copies
// overlapped its kernels. Run it with the argument "registered" to see memspy's advice applied.
#include <chrono>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>

static const size_t pixels = 8 << 20, bytes = pixels * sizeof(uint32_t);
static const int frames = 50, tiles = 4;

__global__ void filter(uint32_t *out, const uint32_t *in, uint32_t frame)
{
    size_t i = blockIdx.x * size_t{blockDim.x} + threadIdx.x;
    uint32_t pixel = in[i] + frame;
    for (int pass = 0; pass < 500; pass++)
        pixel = (pixel ^ pixel >> 13) * 1664525u + 1013904223u;
    out[i] = pixel;
}

int main(int argc, char **argv)
{
    bool registered = argc > 1 && strcmp(argv[1], "registered") == 0;
    cudaSetDevice(0);
    auto start = std::chrono::steady_clock::now();

    uint32_t *gpu_in, *gpu_out, checksum = 0;
    cudaMalloc(&gpu_in, bytes);
    cudaMalloc(&gpu_out, bytes);
    auto *input = static_cast<uint32_t *>(malloc(bytes));
    auto *output = static_cast<uint32_t *>(calloc(pixels, sizeof(uint32_t)));
    if (!input || !output)
        abort();
    if (registered) {
        cudaHostRegister(input, bytes, 0);
        cudaHostRegister(output, bytes, 0);
    }
    for (size_t i = 0; i < pixels; i++)
        input[i] = i;
    cudaStream_t streams[tiles];
    for (cudaStream_t &stream : streams)
        cudaStreamCreate(&stream);

    for (int frame = 0; frame < frames; frame++) {
        for (int tile = 0; tile < tiles; tile++) {
            size_t at = tile * (pixels / tiles), size = bytes / tiles;
            cudaStream_t stream = streams[tile];
            cudaMemcpyAsync(gpu_in + at, input + at, size, cudaMemcpyHostToDevice, stream);
            filter<<<pixels / tiles / 256, 256, 0, stream>>>(gpu_out + at, gpu_in + at, frame);
            cudaMemcpyAsync(output + at, gpu_out + at, size, cudaMemcpyDeviceToHost, stream);
        }
        cudaDeviceSynchronize();
        for (size_t i = 0; i < pixels; i += 4096)
            checksum += output[i];
    }

    if (registered) {
        cudaHostUnregister(input);
        cudaHostUnregister(output);
    }
    free(input);
    free(output);
    cudaFree(gpu_in);
    cudaFree(gpu_out);
    std::chrono::duration<double, std::milli> took = std::chrono::steady_clock::now() - start;
    if (cudaError_t error = cudaGetLastError()) {
        fprintf(stderr, "example: %s\n", cudaGetErrorString(error));
        return 1;
    }
    printf("example: checksum %08x in %.0f ms\n", checksum, took.count());
    return 0;
}
