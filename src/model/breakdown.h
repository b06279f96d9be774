/* A few numbers for each of some keys: calls by name, time by system call. NULL is an empty one. */
#pragma once

#include "base/arena.h"
#include "model/field.h"

/* Keys past the limit share one entry, so the totals stay right. */
#define BREAKDOWN_LIMIT 512
#define BREAKDOWN_REST_KEY "(others)"

struct breakdown_entry {
    const char *key; /* untrusted */
    uint64_t values[FIELD_PART_LIMIT];
};

struct breakdown {
    uint32_t count;
    uint32_t capacity;
    struct breakdown_entry entries[]; /* by key */
};

/* Copies the key. The result replaces `breakdown`. */
struct breakdown *breakdown_add(struct breakdown *breakdown, struct arena *arena,
                                const struct breakdown_entry *entry);

static inline size_t breakdown_count(const struct breakdown *breakdown)
{
    return breakdown ? breakdown->count : 0;
}

uint64_t breakdown_total(const struct breakdown *breakdown, size_t part);
/* NULL if there is none. */
const struct breakdown_entry *breakdown_find(const struct breakdown *breakdown, const char *key);
/* A copy of its breakdown_count entries for the caller to free, the largest `part` first. */
struct breakdown_entry *breakdown_ranked(const struct breakdown *breakdown, size_t part);
