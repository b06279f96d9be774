#include "model/profile.h"

#include <string.h>

#include "base/hash.h"
#include "base/mem.h"

/* Equal texts get the same address. */
static const char *intern(struct profile *profile, const char *text)
{
    if (!text)
        return NULL;
    struct lookup_search search = lookup_begin(&profile->text_index, hash_text(0, text));
    for (uint32_t place; lookup_next(&search, &place);)
        if (strcmp(profile->texts.items[place], text) == 0)
            return profile->texts.items[place];
    lookup_add(&search, profile->texts.count);
    return *vec_push(&profile->texts, arena_strdup(&profile->arena, text));
}

struct profile *profile_create(const struct profile_setup *setup)
{
    struct profile *profile = mem_zeroed(1, sizeof *profile);
    profile_set_setup(profile, setup);
    return profile;
}

void profile_seal(struct profile *profile)
{
    lookup_free(&profile->site_index);
    vec_free(&profile->lone_stacks);
    lookup_free(&profile->stack_index);
    lookup_free(&profile->hit_index);
    lookup_free(&profile->inline_index);
}

void profile_destroy(struct profile *profile)
{
    if (!profile)
        return;
    vec_free(&profile->objects);
    vec_free(&profile->sites);
    vec_free(&profile->stacks);
    vec_free(&profile->hits);
    vec_free(&profile->inlines);
    vec_free(&profile->late_names);
    vec_free(&profile->texts);
    lookup_free(&profile->object_index);
    profile_seal(profile);
    lookup_free(&profile->text_index);
    arena_free(&profile->arena);
    free(profile);
}

void profile_set_setup(struct profile *profile, const struct profile_setup *setup)
{
    profile->setup = *setup;
    profile->setup.event = intern(profile, setup->event);
}

void profile_reserve(struct profile *profile, size_t hit_count)
{
    lookup_reserve(&profile->site_index, hit_count);
    vec_reserve(&profile->sites, hit_count);
    vec_reserve(&profile->stacks, hit_count);
    vec_reserve(&profile->hits, hit_count);
}

uint32_t profile_add_object(struct profile *profile, const struct profile_object *object)
{
    struct lookup_search search = lookup_begin(&profile->object_index, hash_mix(0, object->id));
    for (uint32_t place; lookup_next(&search, &place);)
        if (profile->objects.items[place].id == object->id)
            return place;
    const char *name = intern(profile, object->name), *hint = intern(profile, object->hint);
    vec_push(&profile->objects, (struct profile_object){object->id, name, hint, object->kernel});
    return lookup_add(&search, profile->objects.count - 1);
}

static bool has_same_names(const struct profile_site *a, const struct profile_site *b)
{
    return a->symbol == b->symbol && a->signature == b->signature && a->inlined == b->inlined;
}

static uint32_t add_site(struct profile *profile, uint64_t hash, const struct profile_site *site)
{
    struct lookup_search search = lookup_begin(&profile->site_index, hash);
    for (uint32_t place; lookup_next(&search, &place);) {
        const struct profile_site *found = &profile->sites.items[place];
        if (found->object == site->object && found->offset == site->offset &&
            found->moment == site->moment &&
            (site->pending || (!found->pending && has_same_names(found, site))))
            return place;
    }
    vec_push(&profile->sites, *site);
    return lookup_add(&search, profile->sites.count - 1);
}

static uint64_t hash_place(const struct profile_site *site)
{
    return hash_mix((uint64_t)site->moment << 32 | site->object, site->offset);
}

uint32_t profile_add_site_at(struct profile *profile, uint32_t object, uint64_t offset,
                             uint32_t moment)
{
    struct profile_site site = {
        .object = object, .moment = moment, .pending = true, .offset = offset};
    return add_site(profile, hash_place(&site), &site);
}

uint32_t profile_add_site(struct profile *profile, uint32_t object, uint64_t offset)
{
    return profile_add_site_at(profile, object, offset, 0);
}

uint32_t profile_add_whole_site(struct profile *profile, struct profile_site site)
{
    site.pending = false;
    site.symbol = intern(profile, site.symbol);
    site.signature = intern(profile, site.signature);
    uintptr_t name = (uintptr_t)(site.signature ? site.signature : site.symbol);
    return add_site(profile, hash_mix(hash_place(&site) + site.inlined, name), &site);
}

uint32_t profile_add_named_site(struct profile *profile, uint32_t object, uint64_t offset,
                                const char *symbol)
{
    return profile_add_whole_site(
        profile, (struct profile_site){.object = object, .offset = offset, .symbol = symbol});
}

uint32_t profile_add_inline(struct profile *profile, struct profile_inline function)
{
    function.symbol = intern(profile, function.symbol);
    function.signature = intern(profile, function.signature);
    struct lookup_search search =
        lookup_begin(&profile->inline_index, hash_mix(function.caller, (uintptr_t)function.symbol));
    for (uint32_t place; lookup_next(&search, &place);) {
        const struct profile_inline *found = &profile->inlines.items[place];
        if (found->caller == function.caller && found->symbol == function.symbol &&
            found->signature == function.signature)
            return place + 1;
    }
    vec_push(&profile->inlines, function);
    return lookup_add(&search, profile->inlines.count - 1) + 1;
}

static uint32_t push_stack(struct profile *profile, const uint32_t *sites, uint32_t depth,
                           enum stack_cut cut)
{
    const uint32_t *copy = arena_copy(&profile->arena, sites, depth * sizeof *sites);
    vec_push(&profile->stacks,
             (struct profile_stack){.sites = copy, .depth = (uint16_t)depth, .cut = (uint8_t)cut});
    return (uint32_t)profile->stacks.count - 1;
}

static uint32_t add_lone_stack(struct profile *profile, uint32_t site)
{
    vec_extend_zeroed(&profile->lone_stacks, site + 1);
    uint32_t *known = &profile->lone_stacks.items[site];
    if (!*known)
        *known = push_stack(profile, &site, 1, STACK_WHOLE) + 1;
    return *known - 1;
}

uint32_t profile_add_cut_stack(struct profile *profile, const uint32_t *sites, uint32_t depth,
                               enum stack_cut cut)
{
    if (depth == 1 && cut == STACK_WHOLE)
        return add_lone_stack(profile, sites[0]);
    depth = (uint32_t)u64_min(depth, PROFILE_STACK_LIMIT);
    size_t size = depth * sizeof *sites;
    struct lookup_search search = lookup_begin(&profile->stack_index, hash_bytes(cut, sites, size));
    for (uint32_t place; lookup_next(&search, &place);) {
        const struct profile_stack *found = &profile->stacks.items[place];
        if (found->depth == depth && found->cut == cut && memcmp(found->sites, sites, size) == 0)
            return place;
    }
    return lookup_add(&search, push_stack(profile, sites, depth, cut));
}

uint32_t profile_add_stack(struct profile *profile, const uint32_t *sites, uint32_t depth)
{
    return profile_add_cut_stack(profile, sites, depth, STACK_WHOLE);
}

static bool add_if_same(struct profile_hit *found, const struct profile_hit *hit)
{
    if (found->task != hit->task || found->cpu != hit->cpu || found->stack != hit->stack)
        return false;
    found->samples = u64_sum(found->samples, hit->samples);
    found->weight = u64_sum(found->weight, hit->weight);
    return true;
}

/* Most stacks have one hit, so the first needs no search, and no miss in the cache. */
static void file_hit(struct profile *profile, struct profile_hit hit)
{
    uint32_t *first = &profile->stacks.items[hit.stack].first_hit;
    if (!*first) {
        vec_push(&profile->hits, hit);
        *first = (uint32_t)profile->hits.count;
        return;
    }
    if (add_if_same(&profile->hits.items[*first - 1], &hit))
        return;
    uint64_t hash = hash_mix((uint64_t)hit.task << 32 | (uint32_t)hit.cpu, hit.stack);
    struct lookup_search search = lookup_begin(&profile->hit_index, hash);
    for (uint32_t place; lookup_next(&search, &place);)
        if (add_if_same(&profile->hits.items[place], &hit))
            return;
    lookup_add(&search, profile->hits.count);
    vec_push(&profile->hits, hit);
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
    VEC_FOREACH (stack, &profile->stacks)
        stack->first_hit = 0;
    lookup_free(&profile->hit_index);
    for (size_t i = 0; i < count; i++) {
        struct profile_hit hit = profile->hits.items[i];
        hit.task = new_task[hit.task];
        file_hit(profile, hit);
    }
}

void profile_set_function(struct profile *profile, uint32_t site, const char *symbol,
                          const char *signature)
{
    struct profile_site *named = &profile->sites.items[site];
    named->symbol = intern(profile, symbol);
    named->signature = intern(profile, signature);
    if (symbol)
        named->moment = 0;
}

void profile_name_site(struct profile *profile, uint32_t site, const char *symbol)
{
    profile_set_function(profile, site, symbol, NULL);
    profile->sites.items[site].pending = false;
}

void profile_add_late_name(struct profile *profile, struct profile_site site)
{
    site.symbol = intern(profile, site.symbol);
    site.signature = intern(profile, site.signature);
    vec_push(&profile->late_names, site);
}

uint64_t profile_site_identity(const struct profile *profile, const struct profile_site *site)
{
    return hash_mix(hash_mix(profile->objects.items[site->object].id, site->offset), site->moment);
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
    return !profile->late_names_pending;
}

size_t profile_bytes(const struct profile *profile)
{
    size_t keys = profile->object_index.capacity + profile->site_index.capacity +
                  profile->stack_index.capacity + profile->hit_index.capacity +
                  profile->text_index.capacity + profile->inline_index.capacity;
    return sizeof *profile + profile->arena.total_bytes + keys * sizeof(struct lookup_slot) +
           profile->texts.count * sizeof(char *) + profile->lone_stacks.count * sizeof(uint32_t) +
           profile->objects.count * sizeof(struct profile_object) +
           (profile->sites.count + profile->late_names.count) * sizeof(struct profile_site) +
           profile->inlines.count * sizeof(struct profile_inline) +
           profile->stacks.count * sizeof(struct profile_stack) +
           profile->hits.count * sizeof(struct profile_hit);
}
