#include "symbol/debug_file.h"

#include <elfutils/libdwelf.h>
#include <lzma.h>
#include <string.h>
#include <unistd.h>

#include "base/strbuf.h"
#include "os/guarded.h"
#include "symbol/debuginfod.h"

#define DEBUG_DIRECTORY "/usr/lib/debug"
#define CHECKSUM_SIZE_LIMIT ((off_t)4 << 30)
#define EMBEDDED_SIZE_LIMIT ((size_t)128 << 20)

struct wanted {
    struct build_id id;
    uint32_t checksum;   /* of the whole file; decides only where there is no build id */
    const char *section; /* or NULL */
};

static bool has_checksum(int fd, uint32_t wanted)
{
    uint8_t block[32768];
    uint32_t checksum = 0;
    ssize_t got = -1;
    for (off_t at = 0; at < CHECKSUM_SIZE_LIMIT; at += got) {
        got = pread(fd, block, sizeof block, at);
        if (got <= 0)
            break;
        checksum = lzma_crc32(block, (size_t)got, checksum);
    }
    return got == 0 && checksum == wanted;
}

static bool open_if_wanted(struct elf_file *debug, int fd, const struct wanted *wanted)
{
    if (!elf_file_open(debug, fd))
        return false;
    struct build_id id = elf_file_build_id(debug);
    if ((!wanted->section || elf_file_section(debug, wanted->section)) &&
        id.size == wanted->id.size &&
        (id.size ? memcmp(id.bytes, wanted->id.bytes, id.size) == 0
                 : has_checksum(fd, wanted->checksum)))
        return true;
    elf_file_close(debug);
    return false;
}

static bool try_path(struct elf_file *debug, const struct debug_search *search, const char *path,
                     const struct wanted *wanted)
{
    struct stat status;
    return open_if_wanted(debug, guarded_open_below("/", path, 0, &status), wanted) ||
           open_if_wanted(debug, guarded_open_below(search->root, path, 0, &status), wanted);
}

static bool try_build_id(struct elf_file *debug, const struct debug_search *search,
                         const struct wanted *wanted)
{
    if (!wanted->id.size)
        return false;
    struct strbuf path = {0};
    strbuf_puts(&path, DEBUG_DIRECTORY "/.build-id/");
    for (size_t i = 0; i < wanted->id.size; i++)
        strbuf_printf(&path, "%02x%s", wanted->id.bytes[i], i == 0 ? "/" : "");
    strbuf_puts(&path, ".debug");
    bool found = try_path(debug, search, path.bytes, wanted);
    strbuf_free(&path);
    return found;
}

static bool try_debuglink(struct elf_file *debug, const struct debug_search *search,
                          const char *link, const struct wanted *wanted)
{
    static const struct {
        const char *before, *after; /* the binary's directory */
    } places[] = {{"", ""}, {"", "/.debug"}, {DEBUG_DIRECTORY, ""}};

    const char *slash = strrchr(search->path, '/');
    struct strbuf path = {0};
    bool found = false;
    for (size_t i = 0; i < ARRAY_COUNT(places) && link && slash && !found; i++) {
        strbuf_clear(&path);
        strbuf_printf(&path, "%s%.*s%s/%s", places[i].before, (int)(slash - search->path),
                      search->path, places[i].after, link);
        found = try_path(debug, search, path.bytes, wanted);
    }
    strbuf_free(&path);
    return found;
}

static bool try_debuginfod(struct elf_file *debug, const struct debug_search *search,
                           const struct wanted *wanted)
{
    return search->debuginfod && wanted->id.size &&
           open_if_wanted(debug, debuginfod_fetch(&wanted->id), wanted);
}

bool debug_file_open(struct elf_file *debug, const struct elf_file *binary,
                     const struct debug_search *search, const char *section)
{
    struct wanted wanted = {.id = elf_file_build_id(binary), .section = section};
    const char *link = dwelf_elf_gnu_debuglink(binary->elf, &wanted.checksum);
    return try_build_id(debug, search, &wanted) || try_debuglink(debug, search, link, &wanted) ||
           try_debuginfod(debug, search, &wanted);
}

bool debug_file_open_shared(struct elf_file *shared, const char *path, const struct build_id *id,
                            const struct debug_search *search)
{
    struct wanted wanted = {.id = *id};
    return try_build_id(shared, search, &wanted) ||
           (path[0] == '/' ? try_path(shared, search, path, &wanted)
                           : try_debuglink(shared, search, path, &wanted)) ||
           try_debuginfod(shared, search, &wanted);
}

bool debug_file_open_embedded(struct elf_file *debug, const struct elf_file *binary)
{
    const Elf_Data *data = elf_file_data(elf_file_section(binary, ".gnu_debugdata"));
    lzma_stream stream = LZMA_STREAM_INIT;
    if (!data || lzma_stream_decoder(&stream, EMBEDDED_SIZE_LIMIT, 0) != LZMA_OK)
        return false;
    stream.next_in = data->d_buf;
    stream.avail_in = data->d_size;
    struct strbuf plain = {0};
    lzma_ret status = LZMA_OK;
    while (status == LZMA_OK && plain.length < EMBEDDED_SIZE_LIMIT) {
        stream.avail_out = 65536;
        stream.next_out = (uint8_t *)strbuf_reserve(&plain, stream.avail_out);
        status = lzma_code(&stream, LZMA_FINISH);
        strbuf_set_length(&plain, stream.total_out);
    }
    lzma_end(&stream);
    size_t size = status == LZMA_STREAM_END ? plain.length : 0;
    return elf_file_open_memory(debug, strbuf_take(&plain), size);
}
