#include "base/map.h"

#include <stdlib.h>
#include <string.h>

#include "base/hash.h"
#include "base/mem.h"

static size_t home_of(const struct map *map, uint64_t key)
{
    return hash_mix(0, key) & (map->capacity - 1);
}

/* The entry that holds `key`, or the free one where it belongs. */
static struct map_entry *probe(const struct map *map, uint64_t key)
{
    size_t at = home_of(map, key);
    while (map->entries[at].used && map->entries[at].key != key)
        at = (at + 1) & (map->capacity - 1);
    return &map->entries[at];
}

void map_reserve(struct map *map, size_t count)
{
    if (count * 4 <= map->capacity * 3)
        return;
    struct map larger = {.count = map->count, .capacity = 16};
    while (count * 4 > larger.capacity * 3)
        larger.capacity *= 2;
    larger.entries = mem_zeroed(larger.capacity, sizeof *larger.entries);
    MAP_FOREACH (entry, map)
        *probe(&larger, entry->key) = *entry;
    free(map->entries);
    *map = larger;
}

struct map_entry *map_find(const struct map *map, uint64_t key)
{
    struct map_entry *entry = map->count ? probe(map, key) : NULL;
    return entry && entry->used ? entry : NULL;
}

struct map_entry *map_insert(struct map *map, uint64_t key, bool *added)
{
    map_reserve(map, map->count + 1);
    struct map_entry *entry = probe(map, key);
    if (added)
        *added = !entry->used;
    if (!entry->used) {
        *entry = (struct map_entry){.key = key, .used = true};
        map->count++;
    }
    return entry;
}

void *map_pointer(const struct map *map, uint64_t key)
{
    const struct map_entry *entry = map_find(map, key);
    return entry ? entry->pointer : NULL;
}

void map_remove(struct map *map, uint64_t key)
{
    const struct map_entry *entry = map_find(map, key);
    if (!entry)
        return;
    /* Later entries of the run move back, so that no probe stops early at the gap. */
    size_t mask = map->capacity - 1;
    size_t gap = (size_t)(entry - map->entries);
    for (size_t at = (gap + 1) & mask; map->entries[at].used; at = (at + 1) & mask) {
        if (((at - home_of(map, map->entries[at].key)) & mask) >= ((at - gap) & mask)) {
            map->entries[gap] = map->entries[at];
            gap = at;
        }
    }
    map->entries[gap].used = false;
    map->count--;
}

struct map_entry *map_scan(const struct map *map, size_t from)
{
    for (size_t at = from; at < map->capacity; at++)
        if (map->entries[at].used)
            return &map->entries[at];
    return NULL;
}

void map_clear(struct map *map)
{
    if (map->count)
        memset(map->entries, 0, map->capacity * sizeof *map->entries);
    map->count = 0;
}

void map_free(struct map *map)
{
    free(map->entries);
    *map = (struct map){0};
}
