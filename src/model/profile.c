/*
 * The indexes map a hash of an entry to its place. Two entries may share a hash, so each lookup
 * compares what it finds and tries the next key until it meets an equal entry or a free key.
 */
#include "model/profile.h"

#include <string.h>

#include "base/hash.h"
#include "base/mem.h"

/* True with the place filed under `key`; otherwise files `*place` there. */
static bool find_or_file(struct map *index, uint64_t key, uint32_t *place)
{
    bool added;
    struct map_entry *entry = map_insert(index, key, &added);
    if (added)
        entry->number = *place;
    *place = (uint32_t)entry->number;
    return !added;
}

/* Equal texts get the same address. */
static const char *intern(struct profile *profile, const char *text)
{
    if (!text)
        return NULL;
    for (uint64_t key = hash_text(0, text);; key++) {
        struct map_entry *entry = map_insert(&profile->text_index, key, NULL);
        if (!entry->pointer)
            entry->pointer = arena_copy(&profile->arena, text, strlen(text) + 1);
        if (strcmp(entry->pointer, text) == 0)
            return entry->pointer;
    }
}

struct profile *profile_create(const struct profile_setup *setup)
{
    struct profile *profile = mem_zeroed(1, sizeof *profile);
    profile_set_setup(profile, setup);
    return profile;
}

void profile_seal(struct profile *profile)
{
    map_free(&profile->site_index);
    map_free(&profile->stack_index);
    map_free(&profile->hit_index);
}

void profile_destroy(struct profile *profile)
{
    if (!profile)
        return;
    vec_free(&profile->objects);
    vec_free(&profile->sites);
    vec_free(&profile->stacks);
    vec_free(&profile->hits);
    map_free(&profile->object_index);
    profile_seal(profile);
    map_free(&profile->text_index);
    arena_free(&profile->arena);
    free(profile);
}

void profile_set_setup(struct profile *profile, const struct profile_setup *setup)
{
    profile->setup = *setup;
    profile->setup.event = intern(profile, setup->event);
}

uint32_t profile_add_object(struct profile *profile, const struct profile_object *object)
{
    uint32_t place = (uint32_t)profile->objects.count;
    if (!find_or_file(&profile->object_index, object->id, &place))
        vec_push(&profile->objects,
                 (struct profile_object){object->id, intern(profile, object->name),
                                         intern(profile, object->hint), object->kernel});
    return place;
}

static uint32_t add_site(struct profile *profile, uint64_t key, const struct profile_site *site)
{
    for (;; key++) {
        uint32_t place = (uint32_t)profile->sites.count;
        if (!find_or_file(&profile->site_index, key, &place)) {
            vec_push(&profile->sites, *site);
            return place;
        }
        const struct profile_site *found = &profile->sites.items[place];
        if (found->object == site->object && found->offset == site->offset &&
            (site->pending || (!found->pending && found->symbol == site->symbol)))
            return place;
    }
}

uint32_t profile_add_site(struct profile *profile, uint32_t object, uint64_t offset)
{
    struct profile_site site = {.object = object, .pending = true, .offset = offset};
    return add_site(profile, hash_mix(object, offset), &site);
}

uint32_t profile_add_named_site(struct profile *profile, uint32_t object, uint64_t offset,
                                const char *symbol)
{
    struct profile_site site = {object, false, offset, intern(profile, symbol)};
    return add_site(profile, hash_mix(hash_mix(object, offset), (uintptr_t)site.symbol), &site);
}

uint32_t profile_add_stack(struct profile *profile, const uint32_t *sites, uint32_t depth)
{
    depth = (uint32_t)u64_min(depth, PROFILE_STACK_LIMIT);
    size_t size = depth * sizeof *sites;
    for (uint64_t key = hash_bytes(0, sites, size);; key++) {
        uint32_t place = (uint32_t)profile->stacks.count;
        if (!find_or_file(&profile->stack_index, key, &place)) {
            vec_push(&profile->stacks,
                     (struct profile_stack){arena_copy(&profile->arena, sites, size), depth});
            return place;
        }
        const struct profile_stack *found = &profile->stacks.items[place];
        if (found->depth == depth && memcmp(found->sites, sites, size) == 0)
            return place;
    }
}

static void file_hit(struct profile *profile, struct profile_hit hit)
{
    for (uint64_t key = hash_mix((uint64_t)hit.task << 32 | (uint32_t)hit.cpu, hit.stack);; key++) {
        uint32_t place = (uint32_t)profile->hits.count;
        if (!find_or_file(&profile->hit_index, key, &place)) {
            vec_push(&profile->hits, hit);
            return;
        }
        struct profile_hit *found = &profile->hits.items[place];
        if (found->task == hit.task && found->cpu == hit.cpu && found->stack == hit.stack) {
            found->samples = u64_sum(found->samples, hit.samples);
            found->weight = u64_sum(found->weight, hit.weight);
            return;
        }
    }
}

void profile_add_hit(struct profile *profile, const struct profile_hit *hit)
{
    profile->samples = u64_sum(profile->samples, hit->samples);
    profile->weight = u64_sum(profile->weight, hit->weight);
    file_hit(profile, *hit);
}

void profile_move_hits(struct profile *profile, const uint32_t *new_task)
{
    /* Refiled in place: a hit never lands beyond where it was read. */
    size_t count = profile->hits.count;
    profile->hits.count = 0;
    map_clear(&profile->hit_index);
    for (size_t i = 0; i < count; i++) {
        struct profile_hit hit = profile->hits.items[i];
        hit.task = new_task[hit.task];
        file_hit(profile, hit);
    }
}

void profile_name_site(struct profile *profile, uint32_t site, const char *symbol)
{
    profile->sites.items[site].symbol = intern(profile, symbol);
    profile->sites.items[site].pending = false;
}

void profile_set_hint(struct profile *profile, uint32_t object, const char *hint)
{
    profile->objects.items[object].hint = intern(profile, hint);
}

bool profile_is_named(const struct profile *profile)
{
    VEC_FOREACH (site, &profile->sites)
        if (site->pending)
            return false;
    return true;
}

size_t profile_bytes(const struct profile *profile)
{
    size_t keys = profile->object_index.capacity + profile->site_index.capacity +
                  profile->stack_index.capacity + profile->hit_index.capacity +
                  profile->text_index.capacity;
    return sizeof *profile + profile->arena.total_bytes + keys * sizeof(struct map_entry) +
           profile->objects.count * sizeof(struct profile_object) +
           profile->sites.count * sizeof(struct profile_site) +
           profile->stacks.count * sizeof(struct profile_stack) +
           profile->hits.count * sizeof(struct profile_hit);
}
