#include "model/breakdown.h"

#include <stdlib.h>
#include <string.h>

#include "base/mem.h"

/* Where the key is, or belongs. */
static size_t place_of(const struct breakdown *breakdown, const char *key, bool *found)
{
    size_t low = 0, high = breakdown_count(breakdown);
    *found = false;
    while (low < high) {
        size_t middle = (low + high) / 2;
        int order = strcmp(key, breakdown->entries[middle].key);
        if (order == 0) {
            *found = true;
            return middle;
        }
        if (order < 0)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

static struct breakdown *with_room(struct breakdown *old, struct arena *arena)
{
    if (old && old->count < old->capacity)
        return old;
    uint32_t capacity = old ? 2 * old->capacity : 1;
    struct breakdown *grown = arena_alloc(arena, sizeof *grown + capacity * sizeof *grown->entries);
    if (old)
        memcpy(grown, old, sizeof *old + old->count * sizeof *old->entries);
    grown->capacity = capacity;
    return grown;
}

struct breakdown *breakdown_add(struct breakdown *breakdown, struct arena *arena,
                                const struct breakdown_entry *entry)
{
    const char *key = entry->key;
    bool found;
    size_t place = place_of(breakdown, key, &found);
    if (!found && breakdown_count(breakdown) >= BREAKDOWN_LIMIT - 1) {
        key = BREAKDOWN_REST_KEY;
        place = place_of(breakdown, key, &found);
    }
    if (!found) {
        breakdown = with_room(breakdown, arena);
        struct breakdown_entry *gap = &breakdown->entries[place];
        memmove(gap + 1, gap, (breakdown->count++ - place) * sizeof *gap);
        *gap = (struct breakdown_entry){.key = arena_strdup(arena, key)};
    }
    uint64_t *sums = breakdown->entries[place].values;
    for (size_t part = 0; part < FIELD_PART_LIMIT; part++)
        sums[part] = u64_sum(sums[part], entry->values[part]);
    return breakdown;
}

uint64_t breakdown_total(const struct breakdown *breakdown, size_t part)
{
    uint64_t total = 0;
    for (size_t i = 0; i < breakdown_count(breakdown); i++)
        total = u64_sum(total, breakdown->entries[i].values[part]);
    return total;
}

const struct breakdown_entry *breakdown_find(const struct breakdown *breakdown, const char *key)
{
    bool found;
    size_t place = place_of(breakdown, key, &found);
    return found ? &breakdown->entries[place] : NULL;
}

static int largest_first(const void *left, const void *right, void *context)
{
    const struct breakdown_entry *a = left, *b = right;
    size_t part = *(const size_t *)context;
    int order = ORDER(b->values[part], a->values[part]);
    return order ? order : strcmp(a->key, b->key);
}

struct breakdown_entry *breakdown_ranked(const struct breakdown *breakdown, size_t part)
{
    size_t count = breakdown_count(breakdown);
    struct breakdown_entry *ranked = mem_zeroed(count + 1, sizeof *ranked);
    if (count)
        memcpy(ranked, breakdown->entries, count * sizeof *ranked);
    qsort_r(ranked, count, sizeof *ranked, largest_first, &part);
    return ranked;
}
