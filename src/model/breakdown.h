/* A few numbers for each of some keys: calls by name, time by system call. NULL is an empty one. */
#pragma once

#include "base/arena.h"
#include "model/field.h"

/*
 * Keys past the limit share the entry of key_rest, so the totals stay right. With `keeps_largest`
 * that entry may also hold a part of a key that is listed.
 */
#define BREAKDOWN_LIMIT 512

struct breakdown_entry {
    union key key; /* as the field declares it */
    uint64_t values[FIELD_PART_LIMIT];
};

struct breakdown {
    uint32_t count;
    uint32_t capacity;
    struct breakdown_entry entries[]; /* by key */
};

/* Copies the key. The result replaces `breakdown`. */
struct breakdown *breakdown_add(struct breakdown *breakdown, struct arena *arena,
                                const struct key_layout *layout,
                                const struct breakdown_entry *entry);
/* Applies key_replace_tasks to its keys. The result replaces `breakdown`. */
struct breakdown *breakdown_replace_tasks(struct breakdown *breakdown, struct arena *arena,
                                          const struct key_layout *layout,
                                          const struct map *successors);

static inline size_t breakdown_count(const struct breakdown *breakdown)
{
    return breakdown ? breakdown->count : 0;
}

uint64_t breakdown_total(const struct breakdown *breakdown, size_t part);
/* NULL if there is none. */
const struct breakdown_entry *breakdown_find(const struct breakdown *breakdown,
                                             const struct key_layout *layout, union key key);
/* A copy of its breakdown_count entries for the caller to free, the largest `part` first. */
struct breakdown_entry *breakdown_ranked(const struct breakdown *breakdown, size_t part);
