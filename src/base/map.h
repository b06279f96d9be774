/* A hash map from any 64-bit key to an index or a pointer. All zeroes is an empty one. */
#pragma once

#include "base/common.h"

struct map_entry {
    uint64_t key;
    union {
        uint64_t number;
        void *pointer;
    };
    bool used;
};

struct map {
    struct map_entry *entries;
    size_t count;
    size_t capacity;
};

/* Entries move at the next insertion or removal. */
struct map_entry *map_find(const struct map *map, uint64_t key);
/* The entry for `key`, zeroed if it is new. `added` may be NULL. */
struct map_entry *map_insert(struct map *map, uint64_t key, bool *added);
/* The pointer stored under `key`, or NULL. */
void *map_pointer(const struct map *map, uint64_t key);
/* Makes room for `count` entries in all, which saves growing step by step. */
void map_reserve(struct map *map, size_t count);
void map_remove(struct map *map, uint64_t key);
void map_clear(struct map *map);
void map_free(struct map *map);

/* The first used entry from position `from` on, or NULL. */
struct map_entry *map_scan(const struct map *map, size_t from);

/* The loop must neither insert nor remove. */
#define MAP_FOREACH(entry, map)                                                                    \
    for (struct map_entry *entry = map_scan(map, 0); entry;                                        \
         entry = map_scan(map, (size_t)(entry - (map)->entries) + 1))
