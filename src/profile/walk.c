#include "profile/walk.h"

#include <string.h>

#include "base/hash.h"

void profile_walk_init(struct profile_walk *walk, const struct profile_query *query)
{
    *walk = (struct profile_walk){.query = query, .frames_left = query->frame_count};
    const struct profile_filter *filter = &query->filter;
    for (size_t i = 0; i < filter->task_id_count; i++)
        map_insert(&walk->task_ids, filter->task_ids[i], NULL);
    for (size_t i = 0; i < filter->process_id_count; i++)
        map_insert(&walk->process_ids, filter->process_ids[i], NULL);
}

void profile_walk_free(struct profile_walk *walk)
{
    vec_free(&walk->functions);
    vec_free(&walk->site_functions);
    map_free(&walk->function_index);
    map_free(&walk->task_ids);
    map_free(&walk->process_ids);
}

static bool is_same_event(const struct profile_setup *a, const struct profile_setup *b)
{
    return a->unit == b->unit && hash_text(0, a->event) == hash_text(0, b->event);
}

/* Newest first, so that tasks and objects are described as they were last seen. */
static bool next_frame(struct profile_walk *walk)
{
    struct profile_totals *totals = &walk->totals;
    while (walk->frames_left) {
        const struct frame *frame = walk->query->frames[--walk->frames_left];
        const struct profile *profile = frame->profile;
        if (!profile || (totals->setup && !is_same_event(totals->setup, &profile->setup)))
            continue;
        totals->setup = totals->setup ? totals->setup : &profile->setup;
        uint64_t sampled_ns = profile->measured_ns ? profile->measured_ns : frame->elapsed_ns;
        totals->elapsed_ns = u64_sum(totals->elapsed_ns, sampled_ns);
        totals->lost = u64_sum(totals->lost, profile->lost);
        totals->throttled = u64_sum(totals->throttled, profile->throttled);
        vec_reserve(&walk->site_functions, profile->sites.count);
        memset(walk->site_functions.items, 0, profile->sites.count * sizeof(uint32_t));
        walk->frame = frame;
        walk->next_hit = 0;
        return true;
    }
    return false;
}

static uint32_t function_of(struct profile_walk *walk, uint32_t site_index)
{
    uint32_t *known = &walk->site_functions.items[site_index];
    if (*known)
        return *known - 1;
    const struct profile *profile = walk->frame->profile;
    const struct profile_site *site = &profile->sites.items[site_index];
    struct profile_function function = {.symbol = site->symbol,
                                        .object = &profile->objects.items[site->object],
                                        .state = site->symbol    ? FUNCTION_NAMED
                                                 : site->pending ? FUNCTION_PENDING
                                                                 : FUNCTION_UNKNOWN};
    function.key = hash_text(hash_mix(function.object->id, function.state), site->symbol) | 1;
    struct map_entry *entry = map_insert(&walk->function_index, function.key, NULL);
    if (!entry->number) {
        vec_push(&walk->functions, function);
        entry->number = walk->functions.count;
    }
    *known = (uint32_t)entry->number;
    return *known - 1;
}

static bool is_selected(const struct profile_walk *walk)
{
    const struct profile_filter *filter = &walk->query->filter;
    if (filter->by_cpu && walk->hit->cpu != filter->cpu)
        return false;
    return !filter->by_task || map_find(&walk->task_ids, walk->task->id) ||
           map_find(&walk->process_ids, walk->task->process_id);
}

static bool is_scheduler(const struct profile *profile, uint32_t site_index)
{
    const struct profile_site *site = &profile->sites.items[site_index];
    return profile->objects.items[site->object].kernel && site->symbol &&
           strncmp(site->symbol + strspn(site->symbol, "_"), "schedule", strlen("schedule")) == 0;
}

/* Every wait ends in the scheduler, so it belongs to the function that called that. */
static uint32_t innermost_level(const struct profile *profile, const struct profile_stack *stack)
{
    uint32_t level = 0;
    while (profile->setup.unit == WEIGHT_WAIT_NS && level + 1 < stack->depth &&
           is_scheduler(profile, stack->sites[level]))
        level++;
    return level;
}

static bool load_stack(struct profile_walk *walk)
{
    const struct profile_filter *filter = &walk->query->filter;
    const struct profile *profile = walk->frame->profile;
    const struct profile_stack *stack = &profile->stacks.items[walk->hit->stack];
    walk->depth = 0;
    for (uint32_t i = innermost_level(profile, stack); i < stack->depth && i < PROFILE_STACK_LIMIT;
         i++) {
        const struct profile_site *site = &profile->sites.items[stack->sites[i]];
        bool kernel = profile->objects.items[site->object].kernel;
        if (!(kernel ? filter->hide_kernel : filter->hide_user)) {
            walk->offsets[walk->depth] = site->offset;
            walk->stack[walk->depth++] = function_of(walk, stack->sites[i]);
        } else if (i == 0 && profile->setup.unit != WEIGHT_WAIT_NS) {
            break;
        }
    }
    return walk->depth > 0;
}

bool profile_walk_next(struct profile_walk *walk)
{
    struct profile_totals *totals = &walk->totals;
    for (;;) {
        while (!walk->frame || walk->next_hit == walk->frame->profile->hits.count)
            if (!next_frame(walk))
                return false;
        walk->hit = &walk->frame->profile->hits.items[walk->next_hit++];
        walk->task = &walk->frame->tasks.items[walk->hit->task].info;
        if (!is_selected(walk))
            continue;
        if (load_stack(walk))
            break;
        totals->hidden_samples = u64_sum(totals->hidden_samples, walk->hit->samples);
    }
    totals->samples = u64_sum(totals->samples, walk->hit->samples);
    totals->weight = u64_sum(totals->weight, walk->hit->weight);
    return true;
}

int profile_function_compare(const struct profile_function *a, const struct profile_function *b)
{
    if (!a->symbol != !b->symbol)
        return a->symbol ? -1 : 1;
    int order = a->symbol ? strcmp(a->symbol, b->symbol) : 0;
    if (!order && a->object && b->object)
        order = strcmp(a->object->name, b->object->name);
    return order ? order : ORDER(a->key, b->key);
}
