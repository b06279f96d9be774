/*
 * The names that a runtime gives its generated code: lines of "START SIZE name" in a file that
 * grows. Where entries overlap, the later one holds. All zeroes is an empty map.
 */
#pragma once

#include "base/strbuf.h"
#include "base/vec.h"

#define JIT_MAP_RANGE_LIMIT ((size_t)2 << 20)
#define JIT_MAP_TEXT_LIMIT ((size_t)128 << 20)

struct jit_range {
    uint64_t start;
    uint64_t end;
    size_t name_at;
};

typedef VEC(struct jit_range) jit_range_list;

struct jit_map {
    jit_range_list ranges; /* ascending and disjoint */
    struct strbuf names;
    size_t live_name_bytes; /* when the names were last packed */
    uint64_t read_bytes;
    uint64_t fingerprint; /* of what was read, to tell a rewritten file from a grown one */
};

/* Empties the map unless the file still starts with what was read. Returns the bytes unread. */
uint64_t jit_map_check(struct jit_map *map, int fd, uint64_t file_size);
/* Reads the new lines. Past either limit, the entries of earlier reads are dropped. */
void jit_map_read(struct jit_map *map, int fd);
/* NULL if there is none. Valid until the map changes. */
const char *jit_map_name(const struct jit_map *map, uint64_t address);
size_t jit_map_bytes(const struct jit_map *map);
void jit_map_free(struct jit_map *map);
