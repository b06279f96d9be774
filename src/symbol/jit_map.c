#include "symbol/jit_map.h"

#include <string.h>
#include <unistd.h>

#include "base/hash.h"
#include "os/lines.h"
#include "symbol/demangle.h"

#define READ_LIMIT ((uint64_t)1 << 30)

struct reader {
    struct jit_map *map;
    jit_range_list added; /* in the file's order */
};

static uint64_t fingerprint_of(int fd, uint64_t size)
{
    char ends[2][128] = {{0}};
    size_t length = u64_min(size, sizeof ends[0]);
    if (pread(fd, ends[0], length, 0) < 0 || pread(fd, ends[1], length, (off_t)(size - length)) < 0)
        return 0;
    return hash_bytes(0, ends, sizeof ends);
}

uint64_t jit_map_check(struct jit_map *map, int fd, uint64_t file_size)
{
    if (map->read_bytes && fingerprint_of(fd, map->read_bytes) != map->fingerprint)
        jit_map_free(map);
    return u64_excess(file_size, map->read_bytes);
}

static bool take_entry(void *context, char *line)
{
    struct reader *reader = context;
    struct strbuf *names = &reader->map->names;
    uint64_t start, size;
    if (!lines_take_hex(&line, ' ', &start) || !lines_take_hex(&line, ' ', &size) || !*line ||
        size == 0 || size > UINT64_MAX - start)
        return true;
    if (reader->added.count + reader->map->ranges.count >= JIT_MAP_RANGE_LIMIT ||
        names->length >= JIT_MAP_TEXT_LIMIT) {
        reader->added.count = reader->map->ranges.count = 0;
        strbuf_clear(names);
    }
    vec_push(&reader->added, (struct jit_range){start, start + size, names->length});
    symbol_name_append(names, line, strlen(line));
    strbuf_putc(names, '\0');
    return true;
}

/* Lays `newer` over `older`, and frees both. */
static jit_range_list overlay(jit_range_list older, jit_range_list newer)
{
    jit_range_list merged = {0};
    vec_reserve(&merged, older.count + newer.count);
    size_t next_old = 0;
    uint64_t covered = 0;
    for (size_t i = 0; i <= newer.count; i++) {
        uint64_t until = i < newer.count ? newer.items[i].start : UINT64_MAX;
        for (; next_old < older.count; next_old++) {
            const struct jit_range *old = &older.items[next_old];
            struct jit_range visible = {u64_max(old->start, covered), u64_min(old->end, until),
                                        old->name_at};
            if (visible.start < visible.end)
                vec_push(&merged, visible);
            if (old->end > until)
                break;
        }
        if (i < newer.count)
            covered = vec_push(&merged, newer.items[i])->end;
    }
    vec_free(&older);
    vec_free(&newer);
    return merged;
}

/* Makes entries in the file's order disjoint, by a merge sort in which the later half wins. */
static jit_range_list flatten(const struct jit_range *entries, size_t count)
{
    size_t ordered = 1;
    while (ordered < count && entries[ordered - 1].end <= entries[ordered].start)
        ordered++;
    if (ordered < count)
        return overlay(flatten(entries, count / 2),
                       flatten(entries + count / 2, count - count / 2));
    jit_range_list list = {0};
    vec_reserve(&list, count);
    memcpy(list.items, entries, count * sizeof *entries);
    list.count = count;
    return list;
}

/* Drops the names of overwritten entries, unless split ranges would make the copy no smaller. */
static void pack_names(struct jit_map *map)
{
    size_t live_bytes = 0;
    VEC_FOREACH (range, &map->ranges)
        live_bytes += strlen(map->names.bytes + range->name_at) + 1;
    if (live_bytes < map->names.length / 2) {
        struct strbuf packed = {0};
        VEC_FOREACH (range, &map->ranges) {
            const char *name = map->names.bytes + range->name_at;
            range->name_at = packed.length;
            strbuf_append(&packed, name, strlen(name) + 1);
        }
        strbuf_free(&map->names);
        map->names = packed;
    }
    map->live_name_bytes = map->names.length;
}

void jit_map_read(struct jit_map *map, int fd)
{
    struct reader reader = {.map = map};
    map->read_bytes =
        lines_read(fd, map->read_bytes, map->read_bytes + READ_LIMIT, take_entry, &reader);
    map->fingerprint = fingerprint_of(fd, map->read_bytes);
    if (reader.added.count)
        map->ranges = overlay(map->ranges, flatten(reader.added.items, reader.added.count));
    if (map->names.length > 2 * map->live_name_bytes)
        pack_names(map);
    vec_free(&reader.added);
}

static int compare_to_range(const void *key, const void *item)
{
    uint64_t address = *(const uint64_t *)key;
    const struct jit_range *range = item;
    return (address >= range->end) - (address < range->start);
}

const char *jit_map_name(const struct jit_map *map, uint64_t address)
{
    if (!map->ranges.count)
        return NULL;
    const struct jit_range *range =
        bsearch(&address, map->ranges.items, map->ranges.count, sizeof *range, compare_to_range);
    return range ? map->names.bytes + range->name_at : NULL;
}

size_t jit_map_bytes(const struct jit_map *map)
{
    return map->ranges.count * sizeof(struct jit_range) + map->names.length;
}

void jit_map_free(struct jit_map *map)
{
    vec_free(&map->ranges);
    strbuf_free(&map->names);
    *map = (struct jit_map){0};
}
