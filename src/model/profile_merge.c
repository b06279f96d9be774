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
    uint32_t *objects, *sites, *stacks;
};

static struct copier copier_make(struct profile *to, const struct profile *from, enum detail detail)
{
    return (struct copier){to,
                           from,
                           detail,
                           mem_zeroed(from->objects.count, sizeof(uint32_t)),
                           mem_zeroed(from->sites.count, sizeof(uint32_t)),
                           mem_zeroed(from->stacks.count, sizeof(uint32_t))};
}

static void copier_free(struct copier *copier)
{
    free(copier->objects);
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

static uint32_t copy_site(struct copier *copier, uint32_t index)
{
    if (!copier->sites[index]) {
        const struct profile_site *site = &copier->from->sites.items[index];
        uint32_t object = copy_object(copier, site->object);
        uint64_t offset = copier->detail == DETAIL_ADDRESSES ? site->offset : PROFILE_OFFSET_POOLED;
        uint32_t place = site->pending
                             ? profile_add_site(copier->to, object, site->offset)
                             : profile_add_named_site(copier->to, object, offset, site->symbol);
        copier->sites[index] = place + 1;
    }
    return copier->sites[index] - 1;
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
        if (depth < stack->depth && depth < PROFILE_STACK_LIMIT)
            sites[depth++] = pool_site(copier->to);
        copier->stacks[index] = profile_add_stack(copier->to, sites, depth) + 1;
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

void profile_merge(struct profile *sum, const struct profile *profile, const uint32_t *new_task)
{
    add_totals(sum, profile);
    profile_reserve(sum, profile->hits.count);
    struct copier copier = copier_make(sum, profile, DETAIL_ADDRESSES);
    VEC_FOREACH (hit, &profile->hits) {
        struct profile_hit moved = *hit;
        if (new_task)
            moved.task = new_task[hit->task];
        copy_hit(&copier, moved);
    }
    copier_free(&copier);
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
