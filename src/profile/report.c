#include "profile/report.h"

#include "profile/walk.h"

/* Entries by key. Each notes the last hit that it was in, so that recursion counts once. */
struct tally {
    struct map index;
    VEC(const struct profile_hit *) last_hits;
};

static bool tally_is_first_in_hit(struct tally *tally, size_t position,
                                  const struct profile_hit *hit)
{
    while (position >= tally->last_hits.count)
        vec_push(&tally->last_hits, NULL);
    bool first = tally->last_hits.items[position] != hit;
    tally->last_hits.items[position] = hit;
    return first;
}

/* The key's position, which is `count` if it is new. */
static size_t tally_place(struct tally *tally, uint64_t key)
{
    struct map_entry *entry = map_insert(&tally->index, key, NULL);
    if (!entry->number)
        entry->number = tally->index.count;
    return entry->number - 1;
}

static void tally_free(struct tally *tally)
{
    map_free(&tally->index);
    vec_free(&tally->last_hits);
}

static void charge(struct profile_entry *entry, const struct profile_hit *hit, bool innermost)
{
    entry->inclusive_weight = u64_sum(entry->inclusive_weight, hit->weight);
    if (innermost) {
        entry->samples = u64_sum(entry->samples, hit->samples);
        entry->weight = u64_sum(entry->weight, hit->weight);
    }
}

static struct profile_entry entry_at(const struct profile_walk *walk, uint32_t level,
                                     enum profile_grouping grouping)
{
    const struct profile_function *function = &walk->functions.items[walk->stack[level]];
    if (grouping == PROFILE_BY_THREAD)
        return (struct profile_entry){.key = walk->task->id, .task = walk->task};
    if (grouping == PROFILE_BY_OBJECT)
        return (struct profile_entry){.key = function->object->id,
                                      .function.object = function->object};
    return (struct profile_entry){.key = function->key, .function = *function};
}

static int compare_self(const void *left, const void *right)
{
    const struct profile_entry *a = left, *b = right;
    int order = ORDER(b->weight, a->weight);
    order = order ? order : ORDER(b->inclusive_weight, a->inclusive_weight);
    order = order ? order : profile_function_compare(&a->function, &b->function);
    return order ? order : ORDER(a->key, b->key);
}

static int compare_inclusive(const void *left, const void *right)
{
    const struct profile_entry *a = left, *b = right;
    int order = ORDER(b->inclusive_weight, a->inclusive_weight);
    return order ? order : compare_self(left, right);
}

void profile_report_build(struct profile_report *report, const struct profile_query *query,
                          enum profile_grouping grouping)
{
    *report = (struct profile_report){0};
    struct tally tally = {0};
    struct profile_walk walk;
    for (profile_walk_init(&walk, query, WALK_REAL_FRAMES); profile_walk_next(&walk);) {
        uint32_t depth = grouping == PROFILE_BY_THREAD ? 1 : walk.depth;
        for (uint32_t level = 0; level < depth; level++) {
            /* The walk has numbered the functions already, in the order that they are met here. */
            size_t position = grouping == PROFILE_BY_FUNCTION
                                  ? walk.stack[level]
                                  : tally_place(&tally, entry_at(&walk, level, grouping).key);
            if (position >= report->entries.count)
                vec_push(&report->entries, entry_at(&walk, level, grouping));
            if (tally_is_first_in_hit(&tally, position, walk.hit))
                charge(&report->entries.items[position], walk.hit, level == 0);
        }
    }
    report->totals = walk.totals;
    VEC_FOREACH (entry, &report->entries)
        profile_walk_label(&walk, &entry->function);
    vec_sort(&report->entries, compare_self);
    profile_walk_free(&walk);
    tally_free(&tally);
}

void profile_report_sort_inclusive(struct profile_report *report)
{
    vec_sort(&report->entries, compare_inclusive);
}

void profile_report_free(struct profile_report *report)
{
    vec_free(&report->entries);
}

/* The first level from `from` outwards that is in the function, or the stack's depth. */
static uint32_t find_level(const struct profile_walk *walk, uint32_t from, uint64_t function_key)
{
    while (from < walk->depth && walk->functions.items[walk->stack[from]].key != function_key)
        from++;
    return from;
}

static void charge_focus(struct profile_entry *focus, const struct profile_walk *walk,
                         uint32_t level)
{
    if (!focus->key)
        *focus = entry_at(walk, level, PROFILE_BY_FUNCTION);
    charge(focus, walk->hit, level <= walk->sampled_level);
}

static void charge_call(profile_call_list *list, struct tally *tally,
                        const struct profile_walk *walk, uint32_t level)
{
    const struct profile_function *function = &walk->functions.items[walk->stack[level]];
    size_t position = tally_place(tally, function->key);
    if (position >= list->count)
        vec_push(list, (struct profile_call){.function = *function});
    if (tally_is_first_in_hit(tally, position, walk->hit)) {
        struct profile_call *call = &list->items[position];
        call->samples = u64_sum(call->samples, walk->hit->samples);
        call->weight = u64_sum(call->weight, walk->hit->weight);
    }
}

static int compare_calls(const void *left, const void *right)
{
    const struct profile_call *a = left, *b = right;
    int order = ORDER(b->weight, a->weight);
    return order ? order : profile_function_compare(&a->function, &b->function);
}

void profile_calls_build(struct profile_calls *calls, const struct profile_query *query,
                         uint64_t function_key)
{
    *calls = (struct profile_calls){0};
    struct tally callers = {0}, callees = {0};
    struct profile_walk walk;
    for (profile_walk_init(&walk, query, WALK_ALL_FRAMES); profile_walk_next(&walk);) {
        uint32_t level = find_level(&walk, 0, function_key);
        if (level < walk.depth)
            charge_focus(&calls->focus, &walk, level);
        for (; level < walk.depth; level = find_level(&walk, level + 1, function_key)) {
            if (level + 1 < walk.depth)
                charge_call(&calls->callers, &callers, &walk, level + 1);
            if (level > 0)
                charge_call(&calls->callees, &callees, &walk, level - 1);
        }
    }
    calls->totals = walk.totals;
    profile_walk_label(&walk, &calls->focus.function);
    VEC_FOREACH (call, &calls->callers)
        profile_walk_label(&walk, &call->function);
    VEC_FOREACH (call, &calls->callees)
        profile_walk_label(&walk, &call->function);
    vec_sort(&calls->callers, compare_calls);
    vec_sort(&calls->callees, compare_calls);
    profile_walk_free(&walk);
    tally_free(&callers);
    tally_free(&callees);
}

void profile_calls_free(struct profile_calls *calls)
{
    vec_free(&calls->callers);
    vec_free(&calls->callees);
}

static int compare_offsets(const void *left, const void *right)
{
    const struct profile_spot *a = left, *b = right;
    return ORDER(a->offset, b->offset);
}

void profile_spots_build(struct profile_spots *spots, const struct profile_query *query,
                         uint64_t function_key)
{
    *spots = (struct profile_spots){0};
    struct tally tally = {0};
    struct profile_walk walk;
    uint64_t heaviest = 0;
    for (profile_walk_init(&walk, query, WALK_ALL_FRAMES); profile_walk_next(&walk);) {
        uint32_t level = find_level(&walk, 0, function_key);
        if (level == walk.depth)
            continue;
        if (!spots->focus.key || spots->anchor_offset == PROFILE_OFFSET_POOLED)
            spots->anchor_offset = walk.offsets[level];
        charge_focus(&spots->focus, &walk, level);
        if (level > walk.sampled_level || walk.offsets[0] == PROFILE_OFFSET_POOLED)
            continue;
        size_t position = tally_place(&tally, walk.offsets[0]);
        if (position >= spots->spots.count)
            vec_push(&spots->spots, (struct profile_spot){.offset = walk.offsets[0]});
        struct profile_spot *spot = &spots->spots.items[position];
        spot->samples = u64_sum(spot->samples, walk.hit->samples);
        spot->weight = u64_sum(spot->weight, walk.hit->weight);
        if (spot->weight > heaviest) {
            heaviest = spot->weight;
            spots->anchor_offset = spot->offset;
        }
    }
    spots->totals = walk.totals;
    profile_walk_label(&walk, &spots->focus.function);
    vec_sort(&spots->spots, compare_offsets);
    profile_walk_free(&walk);
    tally_free(&tally);
}

uint64_t profile_spots_weight(const struct profile_spots *spots, uint64_t offset, uint64_t size)
{
    const struct profile_spot *items = spots->spots.items;
    size_t low = 0, high = spots->spots.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (items[middle].offset < offset)
            low = middle + 1;
        else
            high = middle;
    }
    uint64_t weight = 0;
    for (; low < spots->spots.count && items[low].offset - offset < size; low++)
        weight = u64_sum(weight, items[low].weight);
    return weight;
}

void profile_spots_free(struct profile_spots *spots)
{
    vec_free(&spots->spots);
}
