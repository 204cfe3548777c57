/* The least that GPU timings can cost: CUPTI's kernel and copy records, thrown away. The driver
 * loads it by CUDA_INJECTION64_PATH, and MEMSPY_CUPTI names CUPTI. */
#include <cupti.h>
#include <dlfcn.h>
#include <stdlib.h>

#define BUFFER_BYTES (1 << 20)

static void give(uint8_t **buffer, size_t *size, size_t *max_records)
{
    *buffer = malloc(BUFFER_BYTES);
    *size = BUFFER_BYTES;
    *max_records = 0;
}

static void take(CUcontext context, uint32_t stream, uint8_t *buffer, size_t size, size_t used)
{
    free(buffer);
}

int start(void) __asm__("InitializeInjection");
int start(void)
{
    void *cupti = dlopen(getenv("MEMSPY_CUPTI"), RTLD_NOW);
    __typeof__(cuptiActivityEnable) *enable = dlsym(cupti, "cuptiActivityEnable");
    __typeof__(cuptiActivityRegisterCallbacks) *set =
        dlsym(cupti, "cuptiActivityRegisterCallbacks");
    if (!enable || !set || set(give, take) || enable(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL) ||
        enable(CUPTI_ACTIVITY_KIND_MEMCPY))
        abort(); /* or the comparison would be with no tool at all */
    return 1;
}
