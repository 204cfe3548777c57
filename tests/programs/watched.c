/* Programs for depth watch. The arguments are a scenario, its rounds, its threads and a seed. */
#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "driver_program.h"
#include "preload/intercept/cuda_types.h"

#if CUDA_VERSION < 11080
CUresult cuLaunchKernelEx(const CUlaunchConfig *config, CUfunction kernel, void **arguments,
                          void **extra);
#endif

#define MIB ((size_t)1 << 20)
#define MAX_THREADS 8
#define SLOTS 12
#define COPY_BYTES 256

static long rounds, thread_count, seed;
static CUdeviceptr scratch;

/* Each kind of allocation has a line of its own. */
__attribute__((noinline)) static CUdeviceptr allocate(unsigned kind, size_t size)
{
    CUdeviceptr address;
    if (kind == 0)
        MUST(cuMemAlloc(&address, size)); /* site: device */
    else if (kind == 1)
        MUST(cuMemHostAlloc((void **)&address, size, 0)); /* site: pinned */
    else
        MUST(cuMemAllocManaged(&address, size, CU_MEM_ATTACH_GLOBAL)); /* site: managed */
    return address;
}

__attribute__((noinline)) static void step(void)
{
    char bytes[COPY_BYTES] = "";
    MUST(cuMemcpyHtoD(scratch, bytes, sizeof(bytes))); /* site: upload */
    for (int i = 0; i < 6; i++)
        add_one(scratch, scratch, 0, 1, NULL);
    MUST(cuCtxSynchronize()); /* site: wait */
}

/* What the program holds, in a file that outlives a kill. A slot's size is set from before its
 * allocation until after its free, and `is_busy` during either call. */
static struct slot {
    _Atomic(uint64_t) size, kind, is_busy, address;
} (*slots)[SLOTS];

static void *churn(void *argument)
{
    static _Atomic(unsigned) starts;
    struct slot *own = argument;
    unsigned state = (unsigned)seed * 1000 + starts++;
    for (long round = 0; round < 500; round++) {
        struct slot *slot = &own[rand_r(&state) % SLOTS];
        slot->is_busy = 1;
        if (slot->size) {
            MUST(slot->kind == 1 ? cuMemFreeHost((void *)slot->address) : cuMemFree(slot->address));
            slot->size = 0;
        } else {
            slot->kind = (unsigned)rand_r(&state) % 3;
            slot->size = 1 + (unsigned)rand_r(&state) % 1000000;
            slot->address = allocate((unsigned)slot->kind, slot->size);
        }
        slot->is_busy = 0;
        add_one(scratch, scratch, 0, 1, NULL);
        if (round % 16 == 0)
            MUST(cuCtxSynchronize());
    }
    return NULL;
}

/* Each round has new threads, which take over the buffers of the last. */
static void churns(void)
{
    int fd = open("slots", O_RDWR | O_CREAT | O_TRUNC, 0600);
    MUST(ftruncate(fd, thread_count * (long)sizeof(*slots)));
    slots = mmap(NULL, MAX_THREADS * sizeof(*slots), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    REQUIRE(slots != MAP_FAILED && thread_count <= MAX_THREADS);
    puts("started");
    fflush(stdout);
    for (long round = 0; round < rounds; round++) {
        pthread_t threads[MAX_THREADS];
        for (long i = 0; i < thread_count; i++)
            MUST(pthread_create(&threads[i], NULL, churn, slots[i]));
        for (long i = 0; i < thread_count; i++)
            MUST(pthread_join(threads[i], NULL));
    }
}

/* It has an early peak and an early failure, and then keeps a buffer in every hundredth round. */
static void trains(void)
{
    CUdeviceptr first, second, kept;
    MUST(cuMemAlloc(&first, 300 * MIB));               /* site: first holder */
    MUST(cuMemAlloc(&second, 200 * MIB));              /* site: second holder */
    if (cuMemAlloc(&kept, 4096 * MIB) == CUDA_SUCCESS) /* site: early failure */
        MUST(cuMemFree(kept));
    MUST(cuMemFree(first));
    MUST(cuMemFree(second));
    for (long round = 0; round < rounds; round++) {
        CUdeviceptr temporary = allocate(0, MIB / 4);
        step();
        MUST(cuMemFree(temporary));
        if (round % (rounds / 100) == 0)
            MUST(cuMemAlloc(&kept, MIB)); /* site: growth */
    }
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    printf("%ld KiB\n", usage.ru_maxrss);
}

/* Maps up to eight pieces side by side, as a growing segment does, and unmaps them in one call.
 * Buffers from a pool come and go meanwhile. */
static void maps(void)
{
    const CUdeviceptr base = 1024 * MIB;
    CUmemAllocationProp properties = {.location = {CU_MEM_LOCATION_TYPE_DEVICE, 0}};
    CUmemGenericAllocationHandle handles[8];
    CUdeviceptr pooled[SLOTS] = {0};
    unsigned state = (unsigned)seed;
    for (long round = 0; round < rounds; round++) {
        size_t count = 1 + (unsigned)rand_r(&state) % 8,
               size = 4096 * (1 + (size_t)rand_r(&state) % 999);
        CUdeviceptr *slot = &pooled[rand_r(&state) % SLOTS];
        for (size_t i = 0; i < count; i++) {
            MUST(cuMemCreate(&handles[i], size, &properties, 0));
            MUST(cuMemMap(base + i * size, size, 0, handles[i], 0));
        }
        if (*slot)
            MUST(cuMemFreeAsync(*slot, NULL));
        MUST(cuMemAllocAsync(slot, 1 + (size_t)rand_r(&state) % MIB, NULL));
        MUST(cuMemUnmap(base, count * size));
        for (size_t i = 0; i < count; i++)
            MUST(cuMemRelease(handles[i]));
    }
}

static void hoards(void)
{
    for (long round = 0; round < rounds; round++)
        allocate(0, 1000);
    add_one(scratch, scratch, 0, 1, NULL);
}

/* Each path through this function is a stack of its own. */
/* NOLINTNEXTLINE(misc-no-recursion) */
__attribute__((noinline)) static void branch(long path, int depth)
{
    static volatile int turns;
    if (!depth) {
        step();
    } else if (path & 1) {
        branch(path / 2, depth - 1);
        turns++;
    } else {
        branch(path / 2, depth - 1);
        turns--;
    }
}

static void has_many_sites(void)
{
    for (long round = 0; round < rounds; round++)
        branch(round, 12);
    allocate(0, MIB);
}

/* A child's calls are not recorded, whichever path they take through the library. */
static void forks_and_launches(void)
{
    step();
    pid_t child = fork();
    for (long round = 0; round < rounds && !child; round++)
        add_one(scratch, scratch, 0, 1, NULL);
    if (!child)
        exit(0);
    int status;
    REQUIRE(waitpid(child, &status, 0) == child && !status);
    step();
}

/* The first attribute changes nothing that is recorded, and the second orders work. */
static void launches_with_attributes(void)
{
    CUlaunchAttribute attributes[] = {{.id = 0}, {.id = CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_EVENT}};
    CUlaunchConfig config = {1, 1, 1, 1, 1, 1, .attrs = attributes};
    void *arguments[] = {&scratch, &scratch, &(uint64_t){0}};
    for (config.numAttrs = 0; config.numAttrs <= 2; config.numAttrs++)
        for (long round = 0; round < rounds; round++)
            MUST(cuLaunchKernelEx(&config, kernel, arguments, NULL));
    config.attrs = NULL;
    REQUIRE(cuLaunchKernelEx(&config, kernel, arguments, NULL) == CUDA_ERROR_INVALID_VALUE);
    REQUIRE(cuLaunchKernelEx(NULL, kernel, arguments, NULL) == CUDA_ERROR_INVALID_VALUE);
}

/* With any rounds it goes on after the failure. */
static void runs_out(void)
{
    CUdeviceptr address;
    while (cuMemAlloc(&address, 100 * MIB) == CUDA_SUCCESS) /* site: failure */
        continue;
    for (long round = 0; round < rounds; round++)
        step();
}

int main(int argc, char **argv)
{
    static const struct scenario scenarios[] = {SCENARIO(churns),
                                                SCENARIO(trains),
                                                SCENARIO(hoards),
                                                SCENARIO(maps),
                                                SCENARIO(has_many_sites),
                                                SCENARIO(forks_and_launches),
                                                SCENARIO(runs_out),
                                                SCENARIO(launches_with_attributes),
                                                {0}};
    rounds = argc > 2 ? strtol(argv[2], NULL, 10) : 0;
    thread_count = argc > 3 ? strtol(argv[3], NULL, 10) : 1;
    seed = argc > 4 ? strtol(argv[4], NULL, 10) : 1;
    start_gpu();
    MUST(cuMemAlloc(&scratch, COPY_BYTES)); /* site: scratch */
    return run_scenario(scenarios, argv[1]);
}
