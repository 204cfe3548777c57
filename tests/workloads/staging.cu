// Times pageable copies of the sizes in its arguments, in KiB, and checks their bytes. Run it under
// memspy boost. For each size it prints the median GB/s of an upload, a download into untouched
// memory, and another download: first the driver's, then the library's. With the one argument
// "limits" it prints the rates that no staged copy can beat.
#include <algorithm>
#include <sys/mman.h>
#include <thread>
#include <vector>

#include "sides.cuh"

template <typename Body> static double rate_of(size_t bytes, Body body)
{
    auto start = std::chrono::steady_clock::now();
    body();
    std::chrono::duration<double, std::nano> took = std::chrono::steady_clock::now() - start;
    return (double)bytes / took.count();
}

// Each gives the rate of a copy, until it has arrived.
struct Copier {
    decltype(&cuMemcpyHtoD_v2) to_device;
    decltype(&cuMemcpyDtoH_v2) to_host;
    decltype(&cuStreamSynchronize) wait;

    explicit Copier(Side side)
        : to_device(DRIVER_FUNCTION(cuMemcpyHtoD_v2, side)),
          to_host(DRIVER_FUNCTION(cuMemcpyDtoH_v2, side)),
          wait(DRIVER_FUNCTION(cuStreamSynchronize, side))
    {
    }
    double upload(char *device, const char *host, size_t bytes) const
    {
        return rate_of(bytes, [&] {
            CHECK_DRIVER(to_device((CUdeviceptr)device, host, bytes));
            CHECK_DRIVER(wait(nullptr));
        });
    }
    double download(char *host, const char *device, size_t bytes) const
    {
        return rate_of(bytes, [&] { CHECK_DRIVER(to_host(host, (CUdeviceptr)device, bytes)); });
    }
};

static double median(std::vector<double> values)
{
    std::sort(values.begin(), values.end());
    return values[values.size() / 2];
}

static char *map(size_t bytes)
{
    void *memory = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED)
        exit(1);
    return (char *)memory;
}

static uint64_t word_at(size_t index, size_t bytes)
{
    return (index + bytes) * 0x9e3779b97f4a7c15U;
}

static char *fill(char *memory, size_t bytes)
{
    for (size_t i = 0; i < bytes / 8; i++)
        ((uint64_t *)memory)[i] = word_at(i, bytes);
    return memory;
}

// The copies start 16 bytes into a page, as large blocks from malloc do.
static void time_size(char *device, size_t bytes)
{
    const Copier copiers[] = {Copier(DIRECT), Copier(HOOKED)};
    std::vector<double> up[SIDE_COUNT], untouched[SIDE_COUNT], down[SIDE_COUNT];
    char *sent = fill(map(bytes + 16), bytes + 16) + 16;
    for (size_t round = 0; round < std::clamp<size_t>((128 << 20) / bytes, 3, 1001); round++) {
        for (int turn = 0; turn < SIDE_COUNT; turn++) {
            Side side = side_in_turn(round, turn);
            char *back = map(bytes + 16) + 16;
            up[side].push_back(copiers[side].upload(device, sent, bytes));
            untouched[side].push_back(copiers[side].download(back, device, bytes));
            down[side].push_back(copiers[side].download(sent, device, bytes));
            if (memcmp(back, sent, bytes) != 0)
                exit(1);
            munmap(back - 16, bytes + 16);
        }
    }
    for (size_t i = 0; i < bytes / 8; i++)
        if (((uint64_t *)sent)[i] != word_at(i + 2, bytes + 16))
            exit(1);
    munmap(sent - 16, bytes + 16);
    printf("%zu", bytes >> 10);
    for (Side side : {DIRECT, HOOKED})
        printf(" %.5g %.5g %.5g", median(up[side]), median(untouched[side]), median(down[side]));
    puts("");
}

static double memcpy_rate(char *to, const char *from, size_t bytes, size_t count)
{
    return rate_of(bytes, [&] {
        std::vector<std::thread> threads(count);
        for (size_t i = 0; i < count; i++)
            threads[i] = std::thread(memcpy, to + i * (bytes / count), from + i * (bytes / count),
                                     bytes / count);
        for (auto &thread : threads)
            thread.join();
    });
}

static void print_limits(char *device, size_t bytes)
{
    char *pinned, *pageable = fill(map(bytes), bytes);
    CHECK(cudaMallocHost(&pinned, bytes));
    std::vector<double> up(3), down(3), one(3), many(3);
    for (size_t round = 0; round < up.size(); round++) {
        one[round] = memcpy_rate(pinned, pageable, bytes, 1);
        many[round] = memcpy_rate(pinned, pageable, bytes, std::thread::hardware_concurrency());
        up[round] = Copier(DIRECT).upload(device, pinned, bytes);
        down[round] = Copier(DIRECT).download(pinned, device, bytes);
    }
    printf("pinned up %.1f, down %.1f; memcpy on one CPU %.1f, on all %.1f\n", median(up),
           median(down), median(one), median(many));
}

int main(int argc, char **argv)
{
    const size_t most_bytes = 512 << 20;
    char *device;
    CHECK(cudaMalloc(&device, most_bytes));
    if (argc == 2 && strcmp(argv[1], "limits") == 0)
        print_limits(device, most_bytes);
    else
        for (int i = 1; i < argc; i++)
            time_size(device,
                      std::clamp<size_t>(strtoul(argv[i], nullptr, 10) << 10, 1024, most_bytes));
    return 0;
}
