/* Programs that a deep recording's probes could disturb or misread: `probed NAME` runs one. */
#include <cuda.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#include "../fake/fake.h"
#include "common.h"

#define BYTES (16u << 20)
#define FLAG_BYTES 4096
#define STEPS 3
#define HUGE_PAGE_BYTES (2u << 20)
#define GLANCE_BYTES (128u << 10)
#define PATIENCE_NS 280000000

static CUfunction kernel;
static CUdeviceptr device;
static CUstream polling_stream, other_stream;

static void launch(unsigned blocks, unsigned ns, CUstream stream)
{
    MUST(cuLaunchKernel(kernel, blocks, 1, 1, 1, 1, 1, ns, stream, (void *[]){&device}, NULL));
}

/* Stands for a kernel that polls a flag, which `set_flag` sets, and that gives up in the end. */
static void poll_until(void (*set_flag)(void))
{
    launch(1, PATIENCE_NS, polling_stream);
    set_flag();
    puts(cuStreamQuery(polling_stream) == CUDA_ERROR_NOT_READY ? "in time" : "too late");
    MUST(cuStreamSynchronize(polling_stream));
}

static void do_nothing(void)
{
}

static void copy_flag(void)
{
    static char flag[FLAG_BYTES];
    for (int i = 0; i < 20; i++) /* enough for one to be hashed */
        MUST(cuMemcpyHtoDAsync(device, flag, sizeof(flag), other_stream));
}

/* Each grid size is captured separately, so waits for them could add up. */
static void launch_many(void)
{
    for (unsigned i = 1; i < 30; i++)
        launch(1u << i, 0, other_stream);
}

/* New managed memory is probed before the next launch, through the driver. */
static void launch_after_managed_alloc(void)
{
    CUdeviceptr managed;
    MUST(cuMemAllocManaged(&managed, FLAG_BYTES, CU_MEM_ATTACH_GLOBAL));
    launch(1, 0, other_stream);
}

static void polls_cpu(void)
{
    poll_until(do_nothing);
}

static void polls_copy(void)
{
    poll_until(copy_flag);
}

static void polls_kernels(void)
{
    poll_until(launch_many);
}

static void polls_managed(void)
{
    poll_until(launch_after_managed_alloc);
}

/* A kernel's first launch finds the GPU busy, and its second finds it idle. */
static void busy_at_first(void)
{
    poll_until(do_nothing);
    launch(1, PATIENCE_NS, polling_stream);
    for (int i = 0; i < 2; i++) {
        launch(64, 0, polling_stream);
        MUST(cuCtxSynchronize());
    }
}

/* The unusable pages at both ends make the buffer a mapping of its own. Its pages are small. */
static char *map_buffer(void)
{
    size_t page_bytes = (size_t)getpagesize();
    char *area = mmap(NULL, BYTES + 2 * page_bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    MUST(area == MAP_FAILED || mprotect(area + page_bytes, BYTES, PROT_READ | PROT_WRITE));
    madvise(area + page_bytes, BYTES, MADV_NOHUGEPAGE);
    return area + page_bytes;
}

static void read_bytes(const volatile char *host, size_t size_bytes)
{
    for (size_t at = 0; at < size_bytes; at += 4096)
        (void)host[at];
}

static void read_pages(const char *host)
{
    read_bytes(host, BYTES);
}

static void read_and_drop(bool maps_again)
{
    for (int step = 0; step < STEPS; step++) {
        char *host = map_buffer();
        MUST(cuMemcpyDtoH(host, device, BYTES));
        read_pages(host);
        MUST(maps_again ? mmap(host, BYTES, PROT_READ | PROT_WRITE,
                               MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) == MAP_FAILED
                        : munmap(host, BYTES));
        launch(1, 0, NULL);
    }
}

static void unmaps(void)
{
    read_and_drop(false);
}

static void replaces(void)
{
    read_and_drop(true);
}

static void round_trips(void)
{
    char *host = map_buffer();
    for (int step = 0; step < 2 * STEPS; step++) {
        MUST(cuMemcpyDtoH(host, device, BYTES));
        MUST(cuMemcpyHtoD(device, host, BYTES));
        launch(1, 0, NULL);
    }
}

/* Adds up a line of smaps, such as "Rss:", over the mappings that start in the buffer. */
static unsigned long mapped_bytes(const char *buffer, const char *label)
{
    char line[512];
    bool is_inside = false;
    unsigned long start, end, total_kb = 0;
    FILE *file = fopen("/proc/self/smaps", "r");
    MUST(!file);
    while (fgets(line, sizeof(line), file)) {
        if (sscanf(line, "%lx-%lx", &start, &end) == 2)
            is_inside = start - (uintptr_t)buffer < BYTES;
        else if (is_inside && strncmp(line, label, strlen(label)) == 0)
            total_kb += strtoul(line + strlen(label), NULL, 10);
    }
    fclose(file);
    return 1024 * total_kb;
}

static void print_accessed_share(const char *buffer)
{
    printf("%f\n", (double)mapped_bytes(buffer, "Referenced:") / BYTES);
}

/* Prints how much of two buffers is marked as accessed: of a copied one during a window and after
 * it, and of one that CUDA has not seen yet. */
static void marks(void)
{
    char *copied = memset(map_buffer(), 1, BYTES), *unseen = memset(map_buffer(), 1, BYTES);
    MUST(cuMemcpyHtoD(device, copied, BYTES));
    print_accessed_share(copied);
    launch(1, 0, NULL);
    print_accessed_share(copied);
    print_accessed_share(unseen);
}

static long long now_ns(clockid_t clock)
{
    struct timespec time;
    MUST(clock_gettime(clock, &time));
    return time.tv_sec * 1000000000LL + time.tv_nsec;
}

/* Prints the CPU time of two passes over a buffer in a window, and when that window ends. */
static void reads_twice(void)
{
    char *host = map_buffer();
    long long pass_ns[2];
    MUST(cuMemcpyDtoH(host, device, BYTES));
    for (int i = 0; i < 2; i++) {
        long long start_ns = now_ns(CLOCK_THREAD_CPUTIME_ID);
        read_pages(host);
        pass_ns[i] = now_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns;
    }
    long long end_ns = now_ns(CLOCK_MONOTONIC);
    launch(1, 0, NULL);
    printf("%lld %lld %lld\n", pass_ns[0], pass_ns[1], end_ns);
}

static void pipeline(void)
{
    static char host[FLAG_BYTES];
    for (int chunk = 0; chunk < 20; chunk++)
        MUST(cuMemcpyHtoDAsync(device, host, sizeof(host),
                               chunk % 2 ? polling_stream : other_stream));
}

static void in_thread(void *(*function)(void *), void *argument)
{
    pthread_t thread;
    MUST(pthread_create(&thread, NULL, function, argument) || pthread_join(thread, NULL));
}

static void *read_half_of_downloads(void *host)
{
    for (int step = 0; step < STEPS; step++) {
        MUST(cuMemcpyDtoH(host, device, BYTES));
        read_bytes(host, BYTES / 2);
        launch(1, 0, NULL);
    }
    return NULL;
}

/* The main thread is idle in a window that holds the buffer, while two others work in turn. */
static void idles_in_window(void)
{
    char *host = map_buffer();
    MUST(cuMemcpyDtoH(host, device, BYTES));
    in_thread(read_half_of_downloads, host);
    in_thread(read_half_of_downloads, host);
    launch(1, 0, NULL);
}

static void *download(void *host)
{
    MUST(cuMemcpyDtoH(host, device, BYTES));
    return NULL;
}

/* A thread exits in a window. The main thread reads that buffer, which it never gives to CUDA. */
static void exits_in_window(void)
{
    char *host = map_buffer();
    in_thread(download, host);
    usleep(50000); /* Linux knows a thread for a moment after it is joined */
    MUST(cuCtxSynchronize());
    read_bytes(host, BYTES / 4);
    launch(1, 0, NULL);
}

/* Another thread's windows open and close within one of the main thread. */
static void read_around(char *others)
{
    char *host = map_buffer();
    MUST(cuMemcpyDtoH(host, device, BYTES));
    read_bytes(host, BYTES / 8);
    in_thread(read_half_of_downloads, others);
    read_bytes(host + BYTES / 2, BYTES / 8);
    launch(1, 0, NULL);
}

static void nests_windows(void)
{
    read_around(map_buffer());
}

/* MADV_COLD refuses a mapping that is locked, even if no page of it is there yet. */
static void nests_locked(void)
{
    char *others = map_buffer();
    if (mlock2(others, BYTES / 4, MLOCK_ONFAULT) != 0)
        puts("cannot lock");
    read_around(others);
}

/* The buffer begins and ends in the middle of a huge page. Each window reads a little of it, at the
 * start, in the middle, or nowhere. Prints how much lies in huge pages before and after. */
static void huge_pages(void)
{
    static const size_t offsets[STEPS] = {0, BYTES / 4, 0};
    char *area = map_buffer();
    madvise(area, BYTES, MADV_HUGEPAGE);
    memset(area, 1, BYTES);
    char *host = area + -(uintptr_t)area % HUGE_PAGE_BYTES + HUGE_PAGE_BYTES / 2;
    printf("%lu\n", mapped_bytes(area, "AnonHugePages:"));
    for (volatile int step = 0; step < STEPS; step++) {
        MUST(cuMemcpyDtoH(host, device, BYTES / 2));
        read_bytes(host + offsets[step], step < 2 ? GLANCE_BYTES : 0);
        launch(1, 0, NULL);
    }
    printf("%lu\n", mapped_bytes(area, "AnonHugePages:"));
}

/* The buffer begins within a page, as one from malloc does, and only its first word is read. */
static void reads_first_word(void)
{
    char *host = map_buffer() + 16;
    MUST(cuMemcpyDtoH(host, device, BYTES / 2));
    read_bytes(host, 1);
    launch(1, 0, NULL);
}

/* Nothing touches the mapping, so this needs no huge pages to be reserved. */
static void hugetlbfs(void)
{
    char *host = mmap(NULL, BYTES, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_HUGETLB | MAP_NORESERVE, -1, 0);
    if (host == MAP_FAILED) {
        puts("no hugetlbfs");
        return;
    }
    MUST(cuMemHostRegister(host, BYTES, 0));
    MUST(cuCtxSynchronize());
    launch(1, 0, NULL);
}

/* Prints how many streams exist after many kernels were captured, between unloads of modules. */
static void unloads(void)
{
    for (unsigned i = 0; i < 8; i++) {
        CUmodule module;
        MUST(cuModuleLoadData(&module, "more code"));
        launch(1u << i, 0, NULL);
        MUST(cuModuleUnload(module));
    }
    printf("%d\n", fake_live_streams());
}

static atomic_bool has_launched_all;

/* Each of these launches has its kernel captured. */
static void *launch_new_kernels(void *module)
{
    for (int i = 0; i < 200; i++) {
        char name[16];
        snprintf(name, sizeof(name), "1_new%d", i % 8);
        MUST(cuModuleGetFunction(&kernel, module, name));
        launch(1u << i / 8, 0, other_stream);
    }
    has_launched_all = true;
    return NULL;
}

/* Captures begin at any moment of another thread's probes. */
static void captures_beside_probes(void)
{
    CUresult result = CUDA_SUCCESS;
    CUmodule module;
    pthread_t thread;
    launch(1, 0, polling_stream);
    MUST(cuModuleLoadData(&module, "more code"));
    MUST(pthread_create(&thread, NULL, launch_new_kernels, module));
    while (!has_launched_all && result == CUDA_SUCCESS) {
        CUgraph graph;
        usleep(100);
        MUST(cuStreamBeginCapture(polling_stream, CU_STREAM_CAPTURE_MODE_RELAXED));
        usleep(100);
        result = cuStreamEndCapture(polling_stream, &graph);
    }
    MUST(pthread_join(thread, NULL));
    printf("%d\n", result);
}

int main(int argc, char **argv)
{
    static const struct scenario scenarios[] = {SCENARIO(polls_cpu),
                                                SCENARIO(polls_copy),
                                                SCENARIO(polls_kernels),
                                                SCENARIO(polls_managed),
                                                SCENARIO(busy_at_first),
                                                SCENARIO(unmaps),
                                                SCENARIO(replaces),
                                                SCENARIO(round_trips),
                                                SCENARIO(marks),
                                                SCENARIO(reads_twice),
                                                SCENARIO(pipeline),
                                                SCENARIO(unloads),
                                                SCENARIO(idles_in_window),
                                                SCENARIO(exits_in_window),
                                                SCENARIO(nests_windows),
                                                SCENARIO(nests_locked),
                                                SCENARIO(huge_pages),
                                                SCENARIO(reads_first_word),
                                                SCENARIO(hugetlbfs),
                                                SCENARIO(captures_beside_probes),
                                                {0}};
    CUmodule module;
    MUST(argc != 2 || cuInit(0));
    MUST(cuModuleLoadData(&module, "code"));
    MUST(cuModuleGetFunction(&kernel, module, "1_poll"));
    MUST(cuMemAlloc(&device, BYTES));
    MUST(cuStreamCreate(&polling_stream, CU_STREAM_NON_BLOCKING));
    MUST(cuStreamCreate(&other_stream, CU_STREAM_NON_BLOCKING));
    return run_scenario(scenarios, argv[1]);
}
