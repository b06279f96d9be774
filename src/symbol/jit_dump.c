#include "symbol/jit_dump.h"

#include <string.h>
#include <unistd.h>

#include "base/mem.h"
#include "symbol/demangle.h"

#define MAGIC 0x4a695444
#define READ_LIMIT ((uint64_t)4 << 30) /* at one time */

enum {
    FLAG_ARCH_TIMESTAMP = 1,
    RECORD_LOAD = 0,
    RECORD_MOVE = 1,
    WINDOW_BYTES = 64 << 10,
    OVERLAP_LIMIT = 4096, /* entries looked at for one address */
};

struct file_header {
    uint32_t magic, version, size, machine, padding, pid;
    uint64_t time, flags;
};

struct record_header {
    uint32_t kind, size;
    uint64_t time;
};

/* The name follows, and then the code. */
struct load_record {
    struct record_header header;
    uint32_t pid, tid;
    uint64_t mapped_at, address, size, index;
};

struct move_record {
    struct record_header header;
    uint32_t pid, tid;
    uint64_t mapped_at, old_address, address, size, index;
};

/* All that is ever needed of a record. */
#define RECORD_START_BYTES (sizeof(struct load_record) + SYMBOL_NAME_LIMIT + 1)

struct reader {
    struct jit_dump *dump;
    int fd;
    size_t sorted;       /* of the dump's entries */
    uint64_t start, end; /* of the window, in the file */
    char window[WINDOW_BYTES];
};

/* NULL if the file has fewer bytes there. */
static const char *view(struct reader *reader, uint64_t at, size_t size)
{
    if (at + size > reader->end) {
        ssize_t got = pread(reader->fd, reader->window, sizeof reader->window, (off_t)at);
        reader->start = at;
        reader->end = at + (got > 0 ? (uint64_t)got : 0);
    }
    return at + size <= reader->end ? reader->window + (at - reader->start) : NULL;
}

static void add_entry(struct jit_dump *dump, uint64_t start, uint64_t size, uint64_t time,
                      uint64_t name_at)
{
    if (size && size <= UINT64_MAX - start)
        vec_push(&dump->entries,
                 (struct jit_dump_entry){start, start + size, 0, dump->timeless ? 0 : time,
                                         (uint32_t)dump->entries.count, (uint32_t)name_at});
}

static void take_load(struct jit_dump *dump, const char *bytes, size_t size)
{
    struct load_record load;
    memcpy(&load, bytes, sizeof load);
    const char *name = bytes + sizeof load;
    size_t name_at = dump->names.length;
    symbol_name_append(&dump->names, name, strnlen(name, size - sizeof load));
    strbuf_putc(&dump->names, '\0');
    add_entry(dump, load.address, load.size, load.header.time, name_at);
    map_insert(&dump->by_index, load.index, NULL)->number = name_at;
}

static void take_move(struct jit_dump *dump, const char *bytes)
{
    struct move_record move;
    memcpy(&move, bytes, sizeof move);
    const struct map_entry *known = map_find(&dump->by_index, move.index);
    add_entry(dump, move.old_address, move.size, move.header.time, 0);
    add_entry(dump, move.address, move.size, move.header.time, known ? known->number : 0);
}

static void make_room(struct reader *reader)
{
    struct jit_dump *dump = reader->dump;
    if (dump->names.length && dump->names.length < JIT_DUMP_TEXT_LIMIT &&
        u64_max(dump->entries.count, dump->by_index.count) < JIT_DUMP_ENTRY_LIMIT)
        return;
    dump->dropped |= dump->names.length > 0;
    reader->sorted = dump->entries.count = 0;
    map_free(&dump->by_index);
    strbuf_clear(&dump->names);
    strbuf_putc(&dump->names, '\0');
}

/* False if there is no whole record to take. */
static bool take_record(struct reader *reader, uint64_t file_size)
{
    struct jit_dump *dump = reader->dump;
    struct record_header header;
    const char *bytes = view(reader, dump->read_bytes, sizeof header);
    if (!bytes)
        return false;
    memcpy(&header, bytes, sizeof header);
    /* A runtime that writes through a mapping has zeroes where its next record will be. */
    if (header.size == 0)
        return false;
    size_t least = header.kind == RECORD_LOAD   ? sizeof(struct load_record)
                   : header.kind == RECORD_MOVE ? sizeof(struct move_record)
                                                : sizeof header;
    size_t size = u64_min(header.size, RECORD_START_BYTES);
    dump->damaged = header.size < least;
    if (dump->damaged || dump->read_bytes + header.size > file_size ||
        !(bytes = view(reader, dump->read_bytes, size)))
        return false;
    make_room(reader);
    if (header.kind == RECORD_LOAD)
        take_load(dump, bytes, size);
    else if (header.kind == RECORD_MOVE)
        take_move(dump, bytes);
    dump->read_bytes += header.size;
    return true;
}

static void take_header(struct reader *reader)
{
    struct jit_dump *dump = reader->dump;
    struct file_header header;
    const char *bytes = view(reader, 0, sizeof header);
    if (!bytes)
        return;
    memcpy(&header, bytes, sizeof header);
    dump->damaged = header.magic != MAGIC || header.size < sizeof header;
    dump->timeless = header.flags & FLAG_ARCH_TIMESTAMP;
    dump->read_bytes = dump->damaged ? 0 : header.size;
}

static int compare_starts(const void *left, const void *right)
{
    const struct jit_dump_entry *a = left, *b = right;
    return a->start != b->start ? ORDER(a->start, b->start) : ORDER(a->order, b->order);
}

/* The first `sorted` entries are in order already. */
static void sort_entries(struct jit_dump *dump, size_t sorted)
{
    struct jit_dump_entry *entries = dump->entries.items;
    size_t count = dump->entries.count, added = count - sorted;
    if (!added)
        return;
    struct jit_dump_entry *newer = mem_copy(entries + sorted, added * sizeof *entries);
    qsort(newer, added, sizeof *newer, compare_starts);
    for (size_t to = count; added;) {
        bool older = sorted && compare_starts(&entries[sorted - 1], &newer[added - 1]) > 0;
        entries[--to] = older ? entries[--sorted] : newer[--added];
    }
    free(newer);
    for (size_t i = 0; i < count; i++)
        entries[i].reach = u64_max(entries[i].end, i ? entries[i - 1].reach : 0);
}

void jit_dump_read(struct jit_dump *dump, int fd, uint64_t file_size)
{
    if (file_size == dump->read_bytes)
        return;
    if (file_size < dump->read_bytes) /* it was written anew */
        jit_dump_free(dump);
    struct reader *reader = mem_zeroed(1, sizeof *reader);
    reader->dump = dump;
    reader->fd = fd;
    reader->sorted = dump->entries.count;
    if (!dump->read_bytes)
        take_header(reader);
    uint64_t until = dump->read_bytes + READ_LIMIT;
    while (dump->read_bytes && dump->read_bytes < until && take_record(reader, file_size))
        continue;
    sort_entries(dump, reader->sorted);
    free(reader);
}

/* The latest by that time; or, since a record may follow its code's first run, the next. */
static bool is_better(const struct jit_dump_entry *entry, const struct jit_dump_entry *best,
                      uint64_t time_ns)
{
    bool past = entry->time_ns <= time_ns;
    if (past != (best->time_ns <= time_ns))
        return past;
    return past == (entry->order > best->order);
}

const char *jit_dump_name(const struct jit_dump *dump, uint64_t address, uint64_t time_ns)
{
    const struct jit_dump_entry *entries = dump->entries.items, *best = NULL;
    size_t low = 0, high = dump->entries.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (entries[middle].start <= address)
            low = middle + 1;
        else
            high = middle;
    }
    const char *names = dump->names.bytes;
    for (size_t i = low; i > 0 && entries[i - 1].reach > address; i--) {
        const struct jit_dump_entry *entry = &entries[i - 1];
        if (low - i == OVERLAP_LIMIT)
            return NULL;
        if (entry->end <= address)
            continue;
        if (best && time_ns == JIT_DUMP_ANY_TIME &&
            strcmp(names + best->name_at, names + entry->name_at) != 0)
            return NULL;
        if (!best || is_better(entry, best, time_ns))
            best = entry;
    }
    if (!best || !names[best->name_at] || (dump->dropped && best->time_ns > time_ns))
        return NULL;
    return names + best->name_at;
}

size_t jit_dump_bytes(const struct jit_dump *dump)
{
    return dump->entries.count * sizeof(struct jit_dump_entry) + dump->names.length +
           dump->by_index.capacity * sizeof(struct map_entry);
}

void jit_dump_free(struct jit_dump *dump)
{
    vec_free(&dump->entries);
    strbuf_free(&dump->names);
    map_free(&dump->by_index);
    *dump = (struct jit_dump){0};
}
