#include "trace/reader.h"

#include <errno.h>
#include <stdio.h>
#include <sys/stat.h>

#include "preload/trace_codec.h"
#include "trace/decoder.h"
#include "trace/deep.h"
#include "trace/ties.h"

bool trace_peek(const char *path, struct trace_header *header)
{
    FILE *file = fopen(path, "rbe");
    if (!file)
        return false;
    bool matches = fread(header, sizeof(*header), 1, file) == 1 &&
                   memcmp(header->magic, TRACE_MAGIC, TRACE_MAGIC_BYTES) == 0;
    fclose(file);
    return matches;
}

static bool check_file(struct trace *trace, GError **error)
{
    struct stat status;
    if (stat(trace->path, &status) != 0)
        return FAIL(error, "cannot open %s: %s. To make a trace: memspy record -o FILE -- COMMAND",
                    trace->path, g_strerror(errno));
    if (!S_ISREG(status.st_mode))
        return FAIL(error, "%s is %s. Name a file that memspy recorded.", trace->path,
                    S_ISDIR(status.st_mode) ? "a folder" : "not a regular file");
    if (!status.st_size)
        return FAIL(error,
                    "%s is empty: the program never used CUDA, or the disk was full. Record it "
                    "again.",
                    trace->path);
    trace->modified_s = status.st_mtime;
    return true;
}

static bool read_header(struct trace *trace, const uint8_t *bytes, size_t size, GError **error)
{
    if (memcmp(bytes, TRACE_MAGIC, MIN(size, TRACE_MAGIC_BYTES)) != 0)
        return FAIL(error,
                    "%s is not a memspy trace. To make one: memspy record -o FILE -- COMMAND",
                    trace->path);
    if (size < sizeof(trace->header))
        return FAIL(error, "%s is cut off within its header. Copy or record it again.",
                    trace->path);
    memcpy(&trace->header, bytes, sizeof(trace->header));
    if (trace->header.version > TRACE_VERSION)
        return FAIL(error,
                    "%s has format version %u, and this memspy reads up to version %d. Install a "
                    "newer memspy.",
                    trace->path, trace->header.version, TRACE_VERSION);
    if (!trace->header.version)
        return FAIL(error, "%s is damaged: it has no version. Copy or record it again.",
                    trace->path);
    trace->is_cut = size < trace->header.file_bytes;
    return true;
}

/* Returns what is wrong with the chunk, or NULL. */
static const char *read_chunk(struct decoder *decoder, const struct trace_chunk *chunk,
                              size_t available_bytes)
{
    const uint8_t *payload = (const uint8_t *)(chunk + 1);
    size_t payload_bytes = (uint32_t)chunk->commit;
    if (chunk->magic != TRACE_CHUNK_MAGIC)
        return "no chunk starts there";
    if (!chunk->size_bytes || chunk->size_bytes % TRACE_BLOCK_BYTES ||
        chunk->size_bytes > TRACE_MAX_CHUNK_BYTES ||
        payload_bytes > chunk->size_bytes - sizeof(*chunk))
        return "the chunk's size is impossible";
    available_bytes -= sizeof(*chunk);
    if (payload_bytes > available_bytes)
        return decoder_read_chunk(decoder, chunk, payload, available_bytes, true);
    if (trace_checksum(TRACE_CHECKSUM_SEED, payload, payload_bytes) != chunk->commit >> 32)
        return "the chunk's checksum is wrong";
    return decoder_read_chunk(decoder, chunk, payload, payload_bytes, false);
}

static bool read_chunks(struct decoder *decoder, const uint8_t *bytes, size_t size, GError **error)
{
    struct trace *trace = decoder->trace;
    size_t at = TRACE_BLOCK_BYTES + trace_round_up(trace->header.padding_bytes, TRACE_BLOCK_BYTES);
    while (at + sizeof(struct trace_chunk) <= size) {
        const struct trace_chunk *chunk = (const void *)(bytes + at);
        if (!chunk->magic) { /* handed out, but the program died before it was started */
            trace->is_cut |= trace->header.end_ns != 0; /* or, if it did not die, zeroed later */
            at += TRACE_BLOCK_BYTES;
            continue;
        }
        const char *damage = read_chunk(decoder, chunk, size - at);
        if (damage)
            return FAIL(error,
                        "%s is damaged at byte %zu: %s. Copy or record it again; its first %zu "
                        "bytes (head -c) can be read as a cut trace.",
                        trace->path, at, damage, at);
        at += chunk->size_bytes;
    }
    trace->is_cut |= at != size;
    return true;
}

static int by_start(gconstpointer a, gconstpointer b)
{
    const struct trace_paging *x = a, *y = b;
    return COMPARE(x->start_ns, y->start_ns);
}

static bool read_file(struct trace *trace, GError **error)
{
    g_autoptr(GError) cause = NULL;
    GMappedFile *file = trace->file = g_mapped_file_new(trace->path, FALSE, &cause);
    if (!file)
        return FAIL(error, "%s. Check the file's permissions.", cause->message);
    const uint8_t *bytes = (const uint8_t *)g_mapped_file_get_contents(file);
    size_t size = g_mapped_file_get_length(file);
    if (!read_header(trace, bytes, size, error))
        return false;
    struct decoder decoder;
    decoder_init(&decoder, trace);
    bool sound = read_chunks(&decoder, bytes, size, error);
    trace_deep_finish(trace->deep);
    if (sound)
        ties_apply(trace, decoder.ties);
    g_array_sort(trace->pagings, by_start);
    decoder_clear(&decoder);
    return sound;
}

struct trace *trace_read(const char *path, GError **error)
{
    struct trace *trace = trace_new(path);
    if (check_file(trace, error) && read_file(trace, error))
        return trace;
    trace_free(trace);
    return NULL;
}

static int by_name(gconstpointer a, gconstpointer b)
{
    return strverscmp(*(char *const *)a, *(char *const *)b);
}

GPtrArray *trace_list_folder(const char *folder, GError **error)
{
    g_autoptr(GDir) listing = g_dir_open(folder, 0, error);
    GPtrArray *paths = listing ? g_ptr_array_new_with_free_func(g_free) : NULL;
    for (const char *name; listing && (name = g_dir_read_name(listing));)
        if (g_str_has_suffix(name, ".trace"))
            g_ptr_array_add(paths, g_build_filename(folder, name, NULL));
    if (paths)
        g_ptr_array_sort(paths, by_name);
    return paths;
}
