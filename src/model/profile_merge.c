#include "model/profile_merge.h"

#include "base/mem.h"

#define POOL_OBJECT_ID UINT64_C(0xfffffffffffffffe)

enum detail {
    DETAIL_ADDRESSES,
    DETAIL_FUNCTIONS,
    DETAIL_INNERMOST,
    DETAIL_NONE,
};

/* Copies entries on demand, each once. The tables hold an entry's place in `to` plus one. */
struct copier {
    struct profile *to;
    const struct profile *from;
    enum detail detail;
    uint32_t *objects, *inlines, *sites, *stacks;
};

static struct copier copier_make(struct profile *to, const struct profile *from, enum detail detail)
{
    return (struct copier){to,
                           from,
                           detail,
                           mem_zeroed(from->objects.count, sizeof(uint32_t)),
                           mem_zeroed(from->inlines.count, sizeof(uint32_t)),
                           mem_zeroed(from->sites.count, sizeof(uint32_t)),
                           mem_zeroed(from->stacks.count, sizeof(uint32_t))};
}

static void copier_free(struct copier *copier)
{
    free(copier->objects);
    free(copier->inlines);
    free(copier->sites);
    free(copier->stacks);
}

static uint32_t copy_object(struct copier *copier, uint32_t index)
{
    if (!copier->objects[index]) {
        const struct profile_object *object = &copier->from->objects.items[index];
        uint32_t place = profile_add_object(copier->to, object);
        if (object->hint)
            profile_set_hint(copier->to, place, object->hint);
        copier->objects[index] = place + 1;
    }
    return copier->objects[index] - 1;
}

/* Takes and gives an index plus one. Recurses no deeper than PROFILE_INLINE_LIMIT. */
static uint32_t copy_inline(struct copier *copier, uint32_t link)
{
    if (link && !copier->inlines[link - 1]) {
        struct profile_inline function = copier->from->inlines.items[link - 1];
        function.caller = copy_inline(copier, function.caller);
        copier->inlines[link - 1] = profile_add_inline(copier->to, function);
    }
    return link ? copier->inlines[link - 1] : 0;
}

static uint32_t copy_site(struct copier *copier, uint32_t index)
{
    if (copier->sites[index])
        return copier->sites[index] - 1;
    struct profile_site site = copier->from->sites.items[index];
    site.object = copy_object(copier, site.object);
    site.inlined = copy_inline(copier, site.inlined);
    bool waits = site.pending && !site.symbol;
    /* Generated code may yet be named, by its address. */
    if (!waits && copier->detail != DETAIL_ADDRESSES && !site.moment)
        site.offset = PROFILE_OFFSET_POOLED;
    uint32_t place = waits ? profile_add_site_at(copier->to, site.object, site.offset, site.moment)
                           : profile_add_whole_site(copier->to, site);
    copier->sites[index] = place + 1;
    return place;
}

static uint32_t pool_site(struct profile *profile)
{
    struct profile_object pool = {.id = POOL_OBJECT_ID, .name = PROFILE_POOL_NAME};
    return profile_add_named_site(profile, profile_add_object(profile, &pool),
                                  PROFILE_OFFSET_POOLED, PROFILE_POOL_NAME);
}

static uint32_t copy_stack(struct copier *copier, uint32_t index)
{
    if (!copier->stacks[index]) {
        const struct profile_stack *stack = &copier->from->stacks.items[index];
        uint32_t wanted = copier->detail == DETAIL_NONE        ? 0
                          : copier->detail == DETAIL_INNERMOST ? 1
                                                               : PROFILE_STACK_LIMIT;
        uint32_t sites[PROFILE_STACK_LIMIT];
        uint32_t depth = 0;
        for (; depth < stack->depth && depth < wanted; depth++)
            sites[depth] = copy_site(copier, stack->sites[depth]);
        enum stack_cut cut = profile_stack_cut(copier->from, stack);
        if (depth < stack->depth && depth < PROFILE_STACK_LIMIT) {
            sites[depth++] = pool_site(copier->to);
            cut = STACK_WHOLE;
        }
        copier->stacks[index] = profile_add_cut_stack(copier->to, sites, depth, cut) + 1;
    }
    return copier->stacks[index] - 1;
}

static void copy_hit(struct copier *copier, struct profile_hit hit)
{
    hit.stack = copy_stack(copier, hit.stack);
    if (copier->detail == DETAIL_NONE)
        hit.cpu = PROFILE_CPU_POOLED;
    profile_add_hit(copier->to, &hit);
}

static void add_totals(struct profile *sum, const struct profile *profile)
{
    profile_set_setup(sum, &profile->setup);
    sum->lost = u64_sum(sum->lost, profile->lost);
    sum->throttled = u64_sum(sum->throttled, profile->throttled);
    sum->measured_ns = u64_sum(sum->measured_ns, profile->measured_ns);
}

static void apply_late_names(struct profile *sum, const struct profile *profile)
{
    struct map names = {0};
    VEC_FOREACH (name, &profile->late_names)
        map_insert(&names, profile_site_identity(profile, name), NULL)->pointer = name;
    for (uint32_t i = 0; names.count && i < sum->sites.count; i++) {
        const struct profile_site *site = &sum->sites.items[i];
        const struct profile_site *name =
            site->moment ? map_pointer(&names, profile_site_identity(sum, site)) : NULL;
        if (name)
            profile_set_function(sum, i, name->symbol, name->signature);
    }
    map_free(&names);
}

static void merge(struct profile *sum, const struct profile *profile, const uint32_t *new_task,
                  enum detail detail)
{
    add_totals(sum, profile);
    apply_late_names(sum, profile);
    profile_reserve(sum, profile->hits.count);
    struct copier copier = copier_make(sum, profile, detail);
    VEC_FOREACH (hit, &profile->hits) {
        struct profile_hit moved = *hit;
        if (new_task)
            moved.task = new_task[hit->task];
        if (detail != DETAIL_ADDRESSES)
            moved.cpu = PROFILE_CPU_POOLED;
        copy_hit(&copier, moved);
    }
    copier_free(&copier);
}

void profile_merge(struct profile *sum, const struct profile *profile, const uint32_t *new_task)
{
    merge(sum, profile, new_task, DETAIL_ADDRESSES);
}

void profile_merge_functions(struct profile *sum, const struct profile *profile,
                             const uint32_t *new_task)
{
    merge(sum, profile, new_task, DETAIL_FUNCTIONS);
}

/* 0 for the heaviest weights, and one more for each halving. */
static size_t rank_of(const struct profile_hit *hit)
{
    return (size_t)__builtin_clzll(hit->weight | 1);
}

/* The hits' indexes, heaviest first to within a factor of two, which takes no comparisons. */
static uint32_t *order_by_weight(const struct profile *profile)
{
    size_t starts[64 + 1] = {0};
    VEC_FOREACH (hit, &profile->hits)
        starts[rank_of(hit) + 1]++;
    for (size_t rank = 1; rank < ARRAY_COUNT(starts); rank++)
        starts[rank] += starts[rank - 1];
    uint32_t *order = mem_zeroed(profile->hits.count, sizeof *order);
    for (uint32_t i = 0; i < profile->hits.count; i++)
        order[starts[rank_of(&profile->hits.items[i])]++] = i;
    return order;
}

static struct profile *coarsen(struct profile *profile, enum detail detail, size_t kept_bytes)
{
    struct profile *smaller = profile_create(&profile->setup);
    add_totals(smaller, profile);
    struct copier whole = copier_make(smaller, profile, DETAIL_ADDRESSES);
    struct copier coarse = copier_make(smaller, profile, detail);
    uint32_t *order = order_by_weight(profile);
    bool has_room = true;
    for (size_t i = 0; i < profile->hits.count; i++) {
        has_room = has_room && profile_bytes(smaller) < kept_bytes;
        copy_hit(has_room ? &whole : &coarse, profile->hits.items[order[i]]);
    }
    free(order);
    copier_free(&whole);
    copier_free(&coarse);
    profile_destroy(profile);
    return smaller;
}

struct profile *profile_pool(struct profile *profile, size_t limit_bytes)
{
    for (enum detail detail = DETAIL_FUNCTIONS;
         detail <= DETAIL_NONE && profile_bytes(profile) > limit_bytes / 2; detail++)
        if (detail != DETAIL_INNERMOST || profile->setup.call_graph)
            profile = coarsen(profile, detail, limit_bytes / 8 * detail);
    return profile;
}
