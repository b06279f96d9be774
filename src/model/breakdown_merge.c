#include "model/breakdown_merge.h"

/* In a sum that is this many times larger, a search for each key beats a pass over all. */
#define SEARCH_RATIO 4

static struct breakdown *copy_of(const struct breakdown *term, struct arena *arena,
                                 const struct key_layout *layout)
{
    struct breakdown *copy =
        arena_copy(arena, term, sizeof *term + term->count * sizeof *term->entries);
    copy->capacity = copy->count;
    for (size_t i = 0; i < copy->count; i++)
        copy->entries[i].key = key_copy(layout, term->entries[i].key, arena);
    return copy;
}

/* Moves `place` past the keys before `key`, and returns whether it has arrived at that key. */
static bool advance_to(const struct breakdown *sum, const struct key_layout *layout, union key key,
                       size_t *place)
{
    for (; *place < sum->count; ++*place) {
        int order = key_compare(layout, sum->entries[*place].key, key);
        if (order >= 0)
            return order == 0;
    }
    return false;
}

struct breakdown *breakdown_merge(struct breakdown *sum, struct arena *arena,
                                  const struct key_layout *layout, const struct breakdown *term)
{
    size_t count = breakdown_count(term);
    if (count == 0)
        return sum;
    if (!sum && count < BREAKDOWN_LIMIT)
        return copy_of(term, arena, layout);
    bool passes = breakdown_count(sum) < SEARCH_RATIO * count, has_task = key_has_task(layout);
    for (size_t i = 0, place = 0; i < count; i++) {
        const struct breakdown_entry *entry = &term->entries[i];
        /* Pooling can leave `place` too far on. That costs only the search. */
        if (!sum || !passes || !advance_to(sum, layout, entry->key, &place)) {
            sum = breakdown_add(sum, arena, layout, entry);
            continue;
        }
        struct breakdown_entry *known = &sum->entries[place++];
        if (has_task)
            known->key = key_updated(layout, known->key, entry->key, arena);
        for (size_t part = 0; part < FIELD_PART_LIMIT; part++)
            known->values[part] = u64_sum(known->values[part], entry->values[part]);
    }
    return sum;
}
