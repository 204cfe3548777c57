/* The host's half of a staged copy: faults pages in, and moves bytes to and from the ring. */
#include <signal.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>
#ifdef __x86_64__
#include <emmintrin.h>
#endif

#include "preload/stage/internal.h"

/* MADV_POPULATE_READ and MADV_POPULATE_WRITE came with Linux 5.14. Older headers lack them. */
#define POPULATE_READ 22
#define POPULATE_WRITE 23

#define MIN_LONE_ROW_BYTES 16384 /* for a row that needs a system call of its own */
#define MIN_STREAMED_BYTES 4096  /* a shorter row has too many partial cache lines */
#define LINE_BYTES 64
/* The CPU's own prefetcher stops at the end of each page, and so leaves a worker waiting there. */
#define PREFETCH_AHEAD_BYTES 4096

/* The system call is made directly, because the library's own madvise is a hook. */
static bool advise(uint64_t start, uint64_t end, int advice)
{
    start &= ~(getauxval(AT_PAGESZ) - 1);
    return syscall(SYS_madvise, start, end - start, advice) == 0;
}

static uint64_t round_up_to_huge_page(uint64_t address)
{
    return (address + STAGE_HUGE_PAGE_BYTES - 1) & ~(uint64_t)(STAGE_HUGE_PAGE_BYTES - 1);
}

bool stage_advise_huge_pages(uint64_t address, uint64_t size_bytes)
{
    uint64_t start = round_up_to_huge_page(address);
    uint64_t end = (address + size_bytes) & ~(uint64_t)(STAGE_HUGE_PAGE_BYTES - 1);
    return start < end && advise(start, end, MADV_HUGEPAGE);
}

struct new_ring {
    uint8_t *memory;
    atomic_size_t claimed_bytes;
};

static void fault_ring_in(void *data)
{
    struct new_ring *ring = data;
    size_t page_bytes = getauxval(AT_PAGESZ), start;
    while ((start = atomic_fetch_add(&ring->claimed_bytes, STAGE_HUGE_PAGE_BYTES)) <
           STAGE_RING_BYTES)
        for (size_t at = 0; at < STAGE_HUGE_PAGE_BYTES; at += page_bytes)
            ring->memory[start + at] = 0;
}

/* Huge pages are much cheaper to pin. If a child shared the ring, the parent's next write could go
 * to a new page while the GPU kept the old one. */
uint8_t *stage_map_ring(void)
{
    void *memory = mmap(NULL, STAGE_RING_BYTES + STAGE_HUGE_PAGE_BYTES, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED)
        return NULL;
    uint64_t ring = round_up_to_huge_page((uintptr_t)memory);
    stage_advise_huge_pages(ring, STAGE_RING_BYTES);
    if (!advise(ring, ring + STAGE_RING_BYTES, MADV_DONTFORK)) {
        munmap(memory, STAGE_RING_BYTES + STAGE_HUGE_PAGE_BYTES);
        return NULL;
    }
    struct new_ring fresh = {(uint8_t *)ring, 0};
    struct workers_task task = {fault_ring_in, &fresh};
    workers_begin(&task);
    fault_ring_in(&fresh);
    workers_end();
    return fresh.memory;
}

static bool can_populate(void)
{
    static atomic_int answer; /* 0 until the kernel has been asked */
    if (!answer)
        answer = advise((uintptr_t)&answer, (uintptr_t)(&answer + 1), POPULATE_READ) ? 1 : -1;
    return answer > 0;
}

static bool is_handled(int signal)
{
    struct sigaction action;
    return sigaction(signal, NULL, &action) != 0 || action.sa_handler != SIG_DFL;
}

/* Such a gap may hold a page that the copy does not touch, and that must stay as it is. */
static bool has_wide_gaps(struct stage_rows rows)
{
    return rows.pitch_bytes - rows.row_bytes >= getauxval(AT_PAGESZ);
}

static bool populate(const struct stage_copy *copy, uint64_t start, uint64_t end)
{
    return advise(rows_address(copy->host, start), rows_address(copy->host, end - 1) + 1,
                  copy->is_upload ? POPULATE_READ : POPULATE_WRITE);
}

/* Checking every page slows an upload by a third or more. It is needed only with a handler: without
 * one, a fault ends the process alike in any thread. A wild pointer is left to the driver anyway.
 */
bool stage_suits_host(struct stage_copy *copy)
{
    copy->checks_pages = is_handled(SIGSEGV) || is_handled(SIGBUS);
    if (has_wide_gaps(copy->host) && copy->host.row_bytes < MIN_LONE_ROW_BYTES)
        return false;
    return can_populate()
               ? populate(copy, 0, 1) && populate(copy, copy->size_bytes - 1, copy->size_bytes)
               : !copy->checks_pages;
}

bool stage_is_untouched(uint64_t address)
{
    unsigned char residency = 1;
    mincore((void *)(address & ~(getauxval(AT_PAGESZ) - 1)), 1, &residency);
    return !(residency & 1);
}

bool host_populate(const struct stage_copy *copy, uint64_t start, uint64_t end)
{
    struct stage_rows rows = copy->host;
    bool is_needed =
        start < end && can_populate() &&
        (copy->checks_pages || stage_is_untouched(rows_address(rows, (start + end) / 2)));
    while (is_needed && start < end) {
        uint64_t stop = has_wide_gaps(rows) ? MIN(end, start + rows_rest_bytes(rows, start)) : end;
        if (!populate(copy, start, stop))
            return false;
        start = stop;
    }
    return true;
}

/* The GPU reads the ring faster if it is in no CPU's cache. A download is not copied like this,
 * because the program is about to read it. */
static void copy_past_caches(uint8_t *to, const uint8_t *from, size_t size)
{
#ifdef __x86_64__
    size_t at = MIN(size, -(uintptr_t)to % LINE_BYTES);
    memcpy(to, from, at);
    for (; size - at >= LINE_BYTES; at += LINE_BYTES) {
        const __m128i *in = (const __m128i *)(from + at);
        __m128i *out = (__m128i *)(to + at);
        _mm_prefetch((const char *)((uintptr_t)in + PREFETCH_AHEAD_BYTES), _MM_HINT_T1);
        __m128i a = _mm_loadu_si128(in), b = _mm_loadu_si128(in + 1);
        __m128i c = _mm_loadu_si128(in + 2), d = _mm_loadu_si128(in + 3);
        _mm_stream_si128(out, a);
        _mm_stream_si128(out + 1, b);
        _mm_stream_si128(out + 2, c);
        _mm_stream_si128(out + 3, d);
    }
    memcpy(to + at, from + at, size - at);
    _mm_sfence();
#else
    memcpy(to, from, size);
#endif
}

void host_move(const struct stage_copy *copy, uint64_t start, uint64_t end)
{
    while (start < end) {
        uint8_t *host = (uint8_t *)rows_address(copy->host, start);
        uint8_t *ring = copy->ring + start % STAGE_RING_BYTES;
        uint64_t size = MIN(end - start, rows_rest_bytes(copy->host, start));
        size = MIN(size, STAGE_RING_BYTES - start % STAGE_RING_BYTES);
        uint8_t *to = copy->is_upload ? ring : host, *from = copy->is_upload ? host : ring;
        if (copy->is_upload && size >= MIN_STREAMED_BYTES)
            copy_past_caches(to, from, size);
        else
            memcpy(to, from, size);
        start += size;
    }
}
