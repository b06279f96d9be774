#include "model/breakdown.h"

#include <stdlib.h>
#include <string.h>

#include "base/mem.h"

/* Where the key is, or belongs. */
static size_t place_of(const struct breakdown *breakdown, const struct key_layout *layout,
                       union key key, bool *found)
{
    size_t low = 0, high = breakdown_count(breakdown);
    *found = false;
    while (low < high) {
        size_t middle = (low + high) / 2;
        int order = key_compare(layout, key, breakdown->entries[middle].key);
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

/* One entry is kept free for key_rest. */
static bool is_full(const struct breakdown *breakdown, const struct key_layout *layout)
{
    size_t count = breakdown_count(breakdown);
    if (count != BREAKDOWN_LIMIT - 1)
        return count == BREAKDOWN_LIMIT;
    union key spare[KEY_MEMBER_LIMIT];
    return !breakdown_find(breakdown, layout, key_rest(layout, spare));
}

static void add_values(uint64_t *sums, const uint64_t *values)
{
    for (size_t part = 0; part < FIELD_PART_LIMIT; part++)
        sums[part] = u64_sum(sums[part], values[part]);
}

struct weight {
    double share; /* the largest that the entry has of any part's total */
    size_t place;
};

static int lightest_first(const void *left, const void *right)
{
    const struct weight *a = left, *b = right;
    return a->share != b->share ? ORDER(a->share, b->share) : ORDER(a->place, b->place);
}

/* Moves the smaller half of the entries to `out`, and returns their number. */
static size_t remove_smaller_half(struct breakdown *breakdown, struct breakdown_entry *out)
{
    struct weight weights[BREAKDOWN_LIMIT] = {0};
    for (size_t part = 0; part < FIELD_PART_LIMIT; part++) {
        double total = (double)u64_max(breakdown_total(breakdown, part), 1);
        for (size_t i = 0; i < breakdown->count; i++) {
            double share = (double)breakdown->entries[i].values[part] / total;
            weights[i] = (struct weight){share > weights[i].share ? share : weights[i].share, i};
        }
    }
    qsort(weights, breakdown->count, sizeof *weights, lightest_first);
    bool removed[BREAKDOWN_LIMIT] = {0};
    for (size_t i = 0; i < breakdown->count / 2; i++)
        removed[weights[i].place] = true;
    uint32_t kept = 0;
    for (size_t i = 0; i < breakdown->count; i++) {
        if (removed[i])
            out[i - kept] = breakdown->entries[i];
        else
            breakdown->entries[kept++] = breakdown->entries[i];
    }
    size_t count = breakdown->count - kept;
    breakdown->count = kept;
    return count;
}

static struct breakdown *insert(struct breakdown *breakdown, struct arena *arena,
                                const struct key_layout *layout, union key key,
                                const uint64_t *values)
{
    union key spare[KEY_MEMBER_LIMIT];
    bool found;
    size_t place = place_of(breakdown, layout, key, &found);
    if (!found && is_full(breakdown, layout)) {
        key = key_rest(layout, spare);
        place = place_of(breakdown, layout, key, &found);
    }
    if (!found) {
        breakdown = with_room(breakdown, arena);
        struct breakdown_entry *gap = &breakdown->entries[place];
        memmove(gap + 1, gap, (breakdown->count++ - place) * sizeof *gap);
        *gap = (struct breakdown_entry){.key = key_copy(layout, key, arena)};
    } else if (key_has_task(layout)) {
        breakdown->entries[place].key =
            key_updated(layout, breakdown->entries[place].key, key, arena);
    }
    add_values(breakdown->entries[place].values, values);
    return breakdown;
}

static struct breakdown *pool_smaller_half(struct breakdown *breakdown, struct arena *arena,
                                           const struct key_layout *layout)
{
    struct breakdown_entry removed[BREAKDOWN_LIMIT / 2];
    size_t count = remove_smaller_half(breakdown, removed);
    for (size_t i = 0; i < count; i++) {
        union key members[KEY_MEMBER_LIMIT], pool = key_rest(layout, members);
        for (size_t at = 0; at < KEY_MEMBER_LIMIT; at++)
            if (layout->members[at].has_pools)
                members[at] = key_member(layout, removed[i].key, at);
        breakdown = insert(breakdown, arena, layout, pool, removed[i].values);
    }
    return breakdown;
}

struct breakdown *breakdown_add(struct breakdown *breakdown, struct arena *arena,
                                const struct key_layout *layout,
                                const struct breakdown_entry *entry)
{
    if (layout->keeps_largest && is_full(breakdown, layout) && !key_is_rest(layout, entry->key) &&
        !breakdown_find(breakdown, layout, entry->key))
        breakdown = pool_smaller_half(breakdown, arena, layout);
    return insert(breakdown, arena, layout, entry->key, entry->values);
}

struct breakdown *breakdown_replace_tasks(struct breakdown *breakdown, struct arena *arena,
                                          const struct key_layout *layout,
                                          const struct map *successors)
{
    union key spare[KEY_MEMBER_LIMIT];
    bool affected = false;
    for (size_t i = 0; i < breakdown_count(breakdown) && !affected; i++) {
        union key key = breakdown->entries[i].key;
        affected = key_replace_tasks(layout, &key, successors, spare);
    }
    if (!affected)
        return breakdown;
    struct breakdown *replaced = NULL;
    for (size_t i = 0; i < breakdown->count; i++) {
        struct breakdown_entry entry = breakdown->entries[i];
        key_replace_tasks(layout, &entry.key, successors, spare);
        replaced = breakdown_add(replaced, arena, layout, &entry);
    }
    return replaced;
}

uint64_t breakdown_total(const struct breakdown *breakdown, size_t part)
{
    uint64_t total = 0;
    for (size_t i = 0; i < breakdown_count(breakdown); i++)
        total = u64_sum(total, breakdown->entries[i].values[part]);
    return total;
}

const struct breakdown_entry *breakdown_find(const struct breakdown *breakdown,
                                             const struct key_layout *layout, union key key)
{
    bool found;
    size_t place = place_of(breakdown, layout, key, &found);
    return found ? &breakdown->entries[place] : NULL;
}

/* Takes pointers into one breakdown, so equal entries keep the order of their keys. */
static int largest_first(const void *left, const void *right, void *context)
{
    const struct breakdown_entry *a = *(const struct breakdown_entry *const *)left;
    const struct breakdown_entry *b = *(const struct breakdown_entry *const *)right;
    size_t part = *(const size_t *)context;
    int order = ORDER(b->values[part], a->values[part]);
    return order ? order : ORDER(a, b);
}

struct breakdown_entry *breakdown_ranked(const struct breakdown *breakdown, size_t part)
{
    size_t count = breakdown_count(breakdown);
    const struct breakdown_entry *order[BREAKDOWN_LIMIT];
    for (size_t i = 0; i < count; i++)
        order[i] = &breakdown->entries[i];
    qsort_r(order, count, sizeof(const struct breakdown_entry *), largest_first, &part);
    struct breakdown_entry *ranked = mem_zeroed(count + 1, sizeof *ranked);
    for (size_t i = 0; i < count; i++)
        ranked[i] = *order[i];
    return ranked;
}
