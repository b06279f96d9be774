#include "base/lookup.h"

#include <stdlib.h>

#include "base/mem.h"

void lookup_reserve(struct lookup *lookup, size_t count)
{
    size_t capacity = u64_max(lookup->capacity, 16);
    while (count * 3 > capacity * 2)
        capacity *= 2;
    if (capacity == lookup->capacity)
        return;
    struct lookup_slot *slots = mem_zeroed(capacity, sizeof *slots);
    for (size_t i = 0; i < lookup->capacity; i++) {
        if (!lookup->slots[i].place_plus_one)
            continue;
        size_t at = lookup->slots[i].hash & (capacity - 1);
        while (slots[at].place_plus_one)
            at = (at + 1) & (capacity - 1);
        slots[at] = lookup->slots[i];
    }
    free(lookup->slots);
    *lookup = (struct lookup){slots, lookup->count, capacity};
}

void lookup_free(struct lookup *lookup)
{
    free(lookup->slots);
    *lookup = (struct lookup){0};
}
