/* Programs for deep recordings on the fake driver: `pipelines NAME` prints a checksum. Their kernel
 * adds one to each of the input's first words. */
#include <cuda.h>
#include <signal.h>
#include <stdbool.h>
#include <string.h>
#include <sys/mman.h>

#include "common.h"

#define BYTES (4u << 20)
#define WORDS (BYTES / 4)
#define STEPS 6
#define KERNEL_NS 2000000

static CUfunction kernel;
static CUdeviceptr device_in, device_out;
static uint32_t *input, *output, checksum;

static void launch(CUdeviceptr out, CUdeviceptr in, uint64_t words, unsigned ns)
{
    MUST(cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, ns, NULL, (void *[]){&out, &in, &words}, NULL));
}

static void fill(uint32_t seed)
{
    for (uint32_t i = 0; i < WORDS; i++)
        input[i] = i % 251 + 1000 * seed + 1;
}

static void add_up(const uint32_t *words, size_t count)
{
    for (size_t i = 0; i < count; i++)
        checksum += words[i];
}

struct behaviour {
    bool keeps_input, is_in_place, reads_input, patches_input;
    size_t kernel_words, read_words;
    unsigned kernel_ns;
};

static void copy_around(struct behaviour how)
{
    CUdeviceptr results = how.is_in_place ? device_in : device_out;
    for (uint32_t step = 0; step < (how.reads_input ? 1 : STEPS); step++) {
        if (!step || !how.keeps_input)
            fill(step);
        for (uint32_t i = 0; how.patches_input && i < WORDS; i += WORDS / 16)
            input[i + 1024] += step;
        MUST(cuMemcpyHtoD(device_in, input, BYTES));
        launch(results, device_in, how.kernel_words, how.kernel_ns);
        MUST(cuMemcpyDtoH(output, results, BYTES));
        add_up(output, how.read_words);
        add_up(input, how.reads_input ? WORDS : 0);
    }
}

static void use_shared_memory(bool is_managed)
{
    CUdeviceptr in, out;
    MUST(is_managed ? cuMemAllocManaged(&in, BYTES / 4, CU_MEM_ATTACH_GLOBAL)
                    : cuMemHostAlloc((void **)&in, BYTES, 2));
    MUST(is_managed ? cuMemAllocManaged(&out, BYTES / 4, CU_MEM_ATTACH_GLOBAL)
                    : cuMemHostAlloc((void **)&out, BYTES, 2));
    for (uint32_t step = 0, words = is_managed ? WORDS / 4 : WORDS; step < STEPS; step++) {
        for (uint32_t i = 0; i < words; i++)
            ((uint32_t *)in)[i] = i + step + 1;
        launch(out, in, words, KERNEL_NS);
        MUST(cuCtxSynchronize());
        add_up((uint32_t *)out, words);
    }
    MUST(cuMemFreeHost((void *)in));
    MUST(cuMemFreeHost((void *)out));
}

/* A short kernel samples a large table, and a long one reads a small signal. */
static void mixes(void)
{
    CUdeviceptr signal;
    uint64_t words = 16;
    MUST(cuMemAlloc(&signal, BYTES / 64));
    fill(0);
    for (uint32_t step = 0; step < 4 * STEPS; step++) {
        input[0] = output[0] = step;
        MUST(cuMemcpyHtoD(device_in, input, BYTES));
        MUST(cuMemcpyHtoD(signal, output, BYTES / 64));
        launch(device_out, device_in, words, 5000);
        MUST(cuLaunchKernel(kernel, 64, 1, 1, 1, 1, 1, KERNEL_NS / 8, NULL,
                            (void *[]){&device_out, &signal, &words}, NULL));
        MUST(cuCtxSynchronize());
    }
    MUST(cuMemFree(signal));
}

/* The kernel's input and output are the two halves of one allocation. The CPU reads its input
 * again, which the kernel has left alone. */
static void uses_halves(void)
{
    CUdeviceptr both;
    MUST(cuMemAlloc(&both, 2 * BYTES));
    fill(0);
    MUST(cuMemcpyHtoD(both, input, BYTES));
    launch(both + BYTES, both, WORDS, KERNEL_NS);
    MUST(cuMemcpyDtoH(output, both + BYTES, BYTES));
    add_up(input, WORDS);
    MUST(cuMemFree(both));
}

/* Probes must survive a buffer that cannot be read, and must not make mremap fail on another. */
static void remaps(void)
{
    for (int step = 0; step < STEPS; step++) {
        MUST(cuMemcpyDtoH(output, device_out, BYTES));
        MUST(cuMemcpyHtoD(device_in, input, BYTES));
        MUST((input = mremap(input, BYTES, BYTES + 4096, MREMAP_MAYMOVE)) == MAP_FAILED);
        MUST((input = mremap(input, BYTES + 4096, BYTES, 0)) == MAP_FAILED);
        MUST(mprotect(output, BYTES, PROT_NONE));
        launch(device_out, device_in, WORDS, 0);
        MUST(mprotect(output, BYTES, PROT_READ | PROT_WRITE));
    }
    struct sigaction action;
    MUST(sigaction(SIGSEGV, NULL, &action) || action.sa_handler != SIG_DFL);
}

static void run(const char *name)
{
    struct behaviour how = {.kernel_words = WORDS, .read_words = WORDS, .kernel_ns = KERNEL_NS};
    how.patches_input = strstr(name, "patches");
    how.keeps_input = strstr(name, "same-input") || how.patches_input;
    how.is_in_place = strstr(name, "in-place");
    how.reads_input = strstr(name, "checks");
    how.kernel_words = strstr(name, "no-change") ? 0 : strstr(name, "barely-used") ? 16 : WORDS;
    how.kernel_ns = strstr(name, "barely-used") ? 5000
                    : strstr(name, "endless")   ? 400000000
                                                : KERNEL_NS;
    how.read_words = strstr(name, "barely-read") ? WORDS / 64 : WORDS;
    if (strcmp(name, "mapped") == 0 || strcmp(name, "managed") == 0) {
        use_shared_memory(strcmp(name, "managed") == 0);
    } else if (strcmp(name, "mixes") == 0) {
        mixes();
    } else if (strcmp(name, "halves") == 0) {
        uses_halves();
    } else if (strcmp(name, "remaps") == 0) {
        remaps();
    } else if (strcmp(name, "pointers") == 0) {
        MUST(cuMemcpyHtoD(device_in, &device_out, sizeof(device_out)));
        launch(device_out, device_in, 0, KERNEL_NS);
    } else {
        copy_around(how);
    }
}

int main(int argc, char **argv)
{
    CUmodule module;
    char image[] = "the program's secret code";
    MUST(argc != 2 || cuInit(0));
    MUST(cuModuleLoadData(&module, image));
    memset(image, 0, sizeof(image));
    MUST(cuModuleGetFunction(&kernel, module, "3_add"));
    MUST(cuMemAlloc(&device_in, BYTES));
    MUST(cuMemAlloc(&device_out, BYTES));
    input = mmap(NULL, 2 * BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    output = mmap(NULL, 2 * BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    /* The tests count touches in small pages, whatever the system prefers. */
    madvise(input, 2 * BYTES, MADV_NOHUGEPAGE);
    madvise(output, 2 * BYTES, MADV_NOHUGEPAGE);
    run(argv[1]);
    MUST(cuMemFree(device_in));
    MUST(cuMemFree(device_out));
    printf("%u\n", checksum);
    return 0;
}
