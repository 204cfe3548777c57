// Times the storm's launches past memspy's library and through it, in turns. Run it under the
// library. Each line has the microseconds of a launch on both sides.
#include "sides.cuh"

__global__ void tick(uint32_t *counter)
{
    if (threadIdx.x == 0)
        ++*counter;
}

int main()
{
    const size_t rounds = 600, launches = 500;
    uint32_t *counter;
    cudaStream_t stream;
    cudaFunction_t kernel;
    CHECK(cudaMalloc(&counter, sizeof(*counter)));
    CHECK(cudaStreamCreate(&stream));
    CHECK(cudaGetFuncBySymbol(&kernel, (const void *)tick));
    void *arguments[] = {&counter};
    for (size_t round = 0; round < rounds; round++) {
        double microseconds[SIDE_COUNT];
        for (int turn = 0; turn < SIDE_COUNT; turn++) {
            Side side = side_in_turn(round, turn);
            auto launch = DRIVER_FUNCTION(cuLaunchKernel, side);
            auto start = std::chrono::steady_clock::now();
            for (size_t i = 0; i < launches; i++)
                CHECK_DRIVER(launch(kernel, 1, 1, 1, 32, 1, 1, 0, stream, arguments, nullptr));
            CHECK(cudaStreamSynchronize(stream));
            std::chrono::duration<double, std::micro> took =
                std::chrono::steady_clock::now() - start;
            microseconds[side] = took.count() / launches;
        }
        printf("turn launch %.4f %.4f\n", microseconds[DIRECT], microseconds[HOOKED]);
    }
    return 0;
}
