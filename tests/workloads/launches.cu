// Times the storm's launches past memspy's library and through it, in turns. Run it under the
// library. It prints the median microseconds of a launch on each side.
#include "sides.cuh"

__global__ void tick(uint32_t *counter)
{
    if (threadIdx.x == 0)
        ++*counter;
}

int main()
{
    const size_t rounds = 41, launches = 2000;
    uint32_t *counter;
    cudaStream_t stream;
    cudaFunction_t kernel;
    CHECK(cudaMalloc(&counter, sizeof(*counter)));
    CHECK(cudaStreamCreate(&stream));
    CHECK(cudaGetFuncBySymbol(&kernel, (const void *)tick));
    void *arguments[] = {&counter};
    std::vector<double> microseconds[SIDE_COUNT];
    for (size_t round = 0; round < rounds; round++) {
        for (int turn = 0; turn < SIDE_COUNT; turn++) {
            Side side = side_in_turn(round, turn);
            auto launch = DRIVER_FUNCTION(cuLaunchKernel, side);
            auto start = std::chrono::steady_clock::now();
            for (size_t i = 0; i < launches; i++)
                CHECK_DRIVER(launch(kernel, 1, 1, 1, 32, 1, 1, 0, stream, arguments, nullptr));
            CHECK(cudaStreamSynchronize(stream));
            std::chrono::duration<double, std::micro> took =
                std::chrono::steady_clock::now() - start;
            microseconds[side].push_back(took.count() / launches);
        }
    }
    printf("direct %.4f hooked %.4f\n", median(microseconds[DIRECT]), median(microseconds[HOOKED]));
    return 0;
}
