#include "symbol/listing.h"

#include <string.h>
#include <unistd.h>

#include "base/hash.h"
#include "base/map.h"
#include "base/mem.h"
#include "base/strbuf.h"
#include "os/guarded.h"
#include "symbol/disassembler.h"
#include "symbol/line_table.h"

#define SOURCE_SIZE_LIMIT ((off_t)32 << 20)
#define SOURCE_LINE_LIMIT 512

struct source_file {
    const char *path; /* in the listing's arena */
    char *text;
    VEC(const char *) lines;
};

struct builder {
    struct listing *listing;
    const struct debug_search *search;
    struct stat binary;
    struct line_table table;
    struct map sources; /* by a hash of the name in the line table */
    bool source_missing, source_newer;
};

static void add_note(struct listing *listing, const char *note)
{
    if (!note)
        return;
    struct strbuf text = {0};
    strbuf_printf(&text, "%s%s%s", listing->note ? listing->note : "", listing->note ? "; " : "",
                  note);
    listing->note = arena_strdup(&listing->arena, text.bytes);
    strbuf_free(&text);
}

static void read_source(struct builder *builder, struct source_file *source)
{
    struct stat status;
    int fd = guarded_open_below(builder->search->root, source->path, 0, &status);
    if (fd < 0)
        fd = guarded_open_below("/", source->path, 0, &status);
    if (fd < 0) {
        builder->source_missing = true;
        return;
    }
    /* The binary names the file, so it must be one that the binary's owner could show us. */
    bool allowed = status.st_uid == builder->binary.st_uid || (status.st_mode & S_IROTH);
    /* Packages keep their own times, so only the owner's edits can be told. */
    bool edited = status.st_uid == builder->binary.st_uid &&
                  guarded_time_ns(&status.st_mtim) > guarded_time_ns(&builder->binary.st_ctim);
    if (allowed && !edited && status.st_size <= SOURCE_SIZE_LIMIT) {
        source->text = mem_zeroed((size_t)status.st_size + 1, 1);
        char *rest = pread(fd, source->text, (size_t)status.st_size, 0) > 0 ? source->text : NULL;
        while (rest)
            vec_push(&source->lines, strsep(&rest, "\n"));
    } else {
        *(edited ? &builder->source_newer : &builder->source_missing) = true;
    }
    close(fd);
}

static const struct source_file *source_named(struct builder *builder, const char *name)
{
    struct map_entry *entry = map_insert(&builder->sources, hash_text(0, name), NULL);
    if (!entry->pointer) {
        struct strbuf path = {0};
        if (name[0] != '/' && builder->table.directory && builder->table.directory[0] == '/')
            strbuf_printf(&path, "%s/", builder->table.directory);
        strbuf_puts(&path, name);
        struct source_file *source = mem_zeroed(1, sizeof *source);
        source->path = arena_strdup(&builder->listing->arena, strbuf_text(&path));
        strbuf_free(&path);
        read_source(builder, source);
        entry->pointer = source;
    }
    return entry->pointer;
}

static void attach_source(struct builder *builder, struct listing_line *line)
{
    const char *name = line_table_find(&builder->table, line->address, &line->line);
    if (!name)
        return;
    const struct source_file *source = source_named(builder, name);
    line->file = source->path;
    if (line->line <= source->lines.count) {
        const char *text = source->lines.items[line->line - 1];
        size_t length = strnlen(text, SOURCE_LINE_LIMIT);
        length -= length && text[length - 1] == '\r';
        line->source = arena_strndup(&builder->listing->arena, text, length);
    }
}

/* Without instructions, a line stands for each run of bytes from one source line. */
static void add_ranges(struct builder *builder, const struct code *code)
{
    struct listing_line *last = NULL;
    const char *last_file = NULL;
    uint32_t last_number = 0;
    for (size_t at = 0; at < code->size; at++) {
        uint32_t number = 0;
        const char *file = line_table_find(&builder->table, code->address + at, &number);
        if (!last || file != last_file || number != last_number)
            last = vec_push(
                &builder->listing->lines,
                (struct listing_line){code->offset + at, 0, .address = code->address + at});
        last->size++;
        last_file = file;
        last_number = number;
    }
}

static void add_sources(struct builder *builder, const struct elf_file *binary,
                        const struct code *code)
{
    struct listing *listing = builder->listing;
    if (line_table_open(&builder->table, binary, builder->search, code->address)) {
        if (!listing->lines.count)
            add_ranges(builder, code);
        VEC_FOREACH (line, &listing->lines)
            attach_source(builder, line);
    } else {
        add_note(listing, "no source lines: build with -g, or install its debug symbols");
    }
    if (builder->source_newer)
        add_note(listing, "source that was edited after the build is left out");
    if (builder->source_missing)
        add_note(listing, "some source files are not where they were built, or not readable");
    line_table_close(&builder->table);
    MAP_FOREACH (entry, &builder->sources) {
        struct source_file *source = entry->pointer;
        vec_free(&source->lines);
        free(source->text);
        free(source);
    }
    map_free(&builder->sources);
}

void listing_build(struct listing *listing, int fd, const struct debug_search *search,
                   uint64_t start, uint64_t end)
{
    *listing = (struct listing){0};
    struct builder builder = {.listing = listing, .search = search};
    struct code code = {.offset = start, .size = u64_min(end - start, LISTING_CODE_LIMIT)};
    unsigned char *bytes = mem_zeroed(code.size, 1);
    struct elf_file binary;
    segment_list segments = {0};
    if (elf_file_open(&binary, fd))
        elf_file_segments(&binary, &segments);
    if (segments_find_address(&segments, start, &code.address) && fstat(fd, &builder.binary) == 0 &&
        pread(fd, bytes, code.size, (off_t)start) == (ssize_t)code.size) {
        code.bytes = bytes;
        code.machine = elf_file_machine(&binary);
        add_note(listing, code.size < end - start ? "only the first MiB is shown" : NULL);
        add_note(listing, disassemble(&code, listing));
        add_sources(&builder, &binary, &code);
    } else {
        add_note(listing, "the file can no longer be read");
    }
    free(bytes);
    vec_free(&segments);
    elf_file_close(&binary);
}

void listing_free(struct listing *listing)
{
    vec_free(&listing->lines);
    arena_free(&listing->arena);
    listing->note = NULL;
}
