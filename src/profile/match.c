#include "profile/match.h"

#include <strings.h>

#include "base/hash.h"
#include "profile/walk.h"

/* The key that stands for all objects that only one side has. */
#define LONE_OBJECTS 0

enum side {
    SIDE_BEFORE = 1,
    SIDE_AFTER = 2,
    SIDE_BOTH = 3,
};

static void note(struct map *names, uint64_t key, enum side side)
{
    map_insert(names, key, NULL)->number |= side;
}

static bool has_both(const struct map *names, uint64_t key)
{
    const struct map_entry *entry = map_find(names, key);
    return entry && entry->number == SIDE_BOTH;
}

/* Returns the side's setup, or NULL. */
static const struct profile_setup *survey(struct profile_match *match,
                                          const struct profile_side *profile, enum side side,
                                          double *divisor)
{
    struct profile_walk walk;
    for (profile_walk_init(&walk, &profile->query, WALK_ALL_FRAMES); profile_walk_next(&walk);)
        note(&match->processes, hash_text(0, task_process_name(walk.task)), side);
    VEC_FOREACH (function, &walk.functions) {
        note(&match->objects, hash_text(0, function->object->name), side);
        if (function->signature != function->symbol)
            note(&match->signed_objects, hash_text(0, function->object->name), side);
    }
    *divisor = profile->divisor > 0 ? profile->divisor : (double)walk.totals.elapsed_ns / NS_PER_S;
    const struct profile_setup *setup = walk.totals.setup;
    profile_walk_free(&walk);
    return *divisor > 0 ? setup : NULL;
}

void profile_match_init(struct profile_match *match, const struct profile_side *before,
                        const struct profile_side *after)
{
    *match = (struct profile_match){0};
    const struct profile_setup *old = survey(match, before, SIDE_BEFORE, &match->before_divisor);
    const struct profile_setup *new = survey(match, after, SIDE_AFTER, &match->after_divisor);
    match->comparable =
        old && new && old->unit == new->unit &&strcasecmp(old->event, new->event) == 0;
    size_t counts[SIDE_BOTH + 1] = {0};
    MAP_FOREACH (entry, &match->processes)
        counts[entry->number]++;
    match->pairs_processes = counts[SIDE_BEFORE] == 1 && counts[SIDE_AFTER] == 1;
    uint64_t lone_sides = 0;
    MAP_FOREACH (entry, &match->signed_objects)
        if (!has_both(&match->objects, entry->key))
            lone_sides |= entry->number;
    note(&match->signed_objects, LONE_OBJECTS, (enum side)lone_sides);
}

void profile_match_free(struct profile_match *match)
{
    map_free(&match->objects);
    map_free(&match->processes);
    map_free(&match->signed_objects);
}

uint64_t profile_match_function(const struct profile_match *match,
                                const struct profile_function *function)
{
    uint64_t object = hash_text(0, function->object->name);
    if (function->symbol && !has_both(&match->objects, object))
        object = LONE_OBJECTS;
    bool by_signature = has_both(&match->signed_objects, object);
    return hash_text(hash_mix(object, function->inlined),
                     by_signature ? function->signature : function->symbol);
}

uint64_t profile_match_process(const struct profile_match *match, const char *name)
{
    uint64_t key = hash_text(0, name);
    return match->pairs_processes && !has_both(&match->processes, key) ? 0 : key;
}
