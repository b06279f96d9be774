/*
 * Finds the items of an array by their hash. Unlike a map it holds no keys, only 8 bytes for each
 * item, so the caller compares the candidates that it offers. All zeroes is an empty one.
 *
 *     struct lookup_search search = lookup_begin(&lookup, hash);
 *     for (uint32_t place; lookup_next(&search, &place);)
 *         if (equal(&items[place], wanted))
 *             return place;
 *     lookup_add(&search, place_of_the_new_item);
 */
#pragma once

#include "base/common.h"

struct lookup_slot {
    uint32_t hash;
    uint32_t place_plus_one;
};

struct lookup {
    struct lookup_slot *slots;
    size_t count;
    size_t capacity;
};

struct lookup_search {
    struct lookup *lookup;
    uint32_t hash;
    size_t at;
};

/* Makes room for `count` items in all. */
void lookup_reserve(struct lookup *lookup, size_t count);
void lookup_free(struct lookup *lookup);

static inline struct lookup_search lookup_begin(struct lookup *lookup, uint64_t hash)
{
    if (lookup->count * 3 >= lookup->capacity * 2)
        lookup_reserve(lookup, lookup->count + 1);
    return (struct lookup_search){lookup, (uint32_t)hash, hash & (lookup->capacity - 1)};
}

static inline bool lookup_next(struct lookup_search *search, uint32_t *place)
{
    for (;;) {
        struct lookup_slot slot = search->lookup->slots[search->at];
        if (!slot.place_plus_one)
            return false;
        search->at = (search->at + 1) & (search->lookup->capacity - 1);
        *place = slot.place_plus_one - 1;
        if (slot.hash == search->hash)
            return true;
    }
}

/* Only once lookup_next has returned false. Returns `place`. */
static inline uint32_t lookup_add(const struct lookup_search *search, size_t place)
{
    search->lookup->slots[search->at] = (struct lookup_slot){search->hash, (uint32_t)place + 1};
    search->lookup->count++;
    return (uint32_t)place;
}
