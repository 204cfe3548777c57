/* Reads a trace, reports on it and builds its pattern. Checksums are mended first, or nearly every
 * input would end at them. */
#include <sys/mman.h>
#include <unistd.h>

#include "fuzz.h"
#include "preload/trace_codec.h"
#include "render/render.h"
#include "report/report.h"
#include "trace/reader.h"

static const char *as_file(const void *bytes, size_t size)
{
    static char path[32];
    static int fd = -1;
    if (fd < 0)
        fd = memfd_create("input", 0);
    if (ftruncate(fd, (off_t)size) != 0 || pwrite(fd, bytes, size, 0) != (ssize_t)size)
        abort();
    snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
    return path;
}

static void mend_checksums(uint8_t *bytes, size_t size)
{
    for (size_t at = TRACE_BLOCK_BYTES; at + sizeof(struct trace_chunk) <= size;
         at += TRACE_BLOCK_BYTES) {
        struct trace_chunk *chunk = (struct trace_chunk *)(bytes + at);
        uint32_t used = (uint32_t)chunk->commit;
        if (chunk->magic == TRACE_CHUNK_MAGIC && used <= size - at - sizeof(*chunk))
            chunk->commit = trace_commit(
                trace_checksum(TRACE_CHECKSUM_SEED, (uint8_t *)(chunk + 1), used), used);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    g_autofree uint8_t *copy = g_memdup2(bytes, size);
    mend_checksums(copy, size);
    /* Inputs of an odd size are read in parts. */
    struct trace *trace =
        trace_read_part(as_file(copy, size), size % 2 ? 40 : TRACE_PART_CALLS, NULL);
    if (!trace)
        return 0;
    struct model *model = model_build(trace);
    struct report report;
    if (report_gather(&report, model, NULL, NULL, NULL))
        json_decref(render_report_json(report.summary, &report.findings));
    if (!trace_is_in_parts(trace))
        pattern_free(pattern_build(model, NULL, NULL));
    report_clear(&report);
    model_free(model);
    trace_free(trace);
    return 0;
}
