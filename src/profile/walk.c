#include "profile/walk.h"

#include <string.h>

#include "base/hash.h"
#include "profile/python.h"

static const struct profile_object truncated = {.id = UINT64_C(0xfffffffffffffffc),
                                                .name = PROFILE_TRUNCATED_NAME};

void profile_walk_init(struct profile_walk *walk, const struct profile_query *query,
                       enum walk_frames frames)
{
    *walk =
        (struct profile_walk){.query = query, .frames = frames, .frames_left = query->frame_count};
    const struct profile_filter *filter = &query->filter;
    for (size_t i = 0; i < filter->task_id_count; i++)
        map_insert(&walk->task_ids, filter->task_ids[i], NULL);
    for (size_t i = 0; i < filter->process_id_count; i++)
        map_insert(&walk->process_ids, filter->process_ids[i], NULL);
}

void profile_walk_free(struct profile_walk *walk)
{
    vec_free(&walk->functions);
    vec_free(&walk->sites);
    vec_free(&walk->inline_functions);
    map_free(&walk->namesakes);
    map_free(&walk->late_names);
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
        memset(vec_reserve(&walk->sites, profile->sites.count), 0,
               profile->sites.count * sizeof(struct walk_site));
        memset(vec_reserve(&walk->inline_functions, profile->inlines.count), 0,
               profile->inlines.count * sizeof(uint32_t));
        VEC_FOREACH (name, &profile->late_names)
            map_insert(&walk->late_names, profile_site_identity(profile, name), NULL)->pointer =
                name;
        walk->has_python = false;
        VEC_FOREACH (object, &profile->objects)
            walk->has_python |= python_is_interpreter(object);
        walk->frame = frame;
        walk->next_hit = 0;
        return true;
    }
    return false;
}

static uint64_t short_key(const struct profile_function *function)
{
    uint64_t kind = (uint64_t)function->state << 1 | function->inlined;
    return hash_text(hash_mix(function->object->id, kind), function->symbol);
}

/* Returns its index plus one. */
static uint32_t add_function(struct profile_walk *walk, struct profile_function function)
{
    uint64_t name_key = short_key(&function);
    function.key = (function.signature ? hash_text(name_key, function.signature) : name_key) | 1;
    struct map_entry *entry = map_insert(&walk->function_index, function.key, NULL);
    if (!entry->number) {
        function.signature = function.signature ? function.signature : function.symbol;
        vec_push(&walk->functions, function);
        entry->number = walk->functions.count;
        map_insert(&walk->namesakes, name_key, NULL)->number++;
    }
    return (uint32_t)entry->number;
}

void profile_walk_label(const struct profile_walk *walk, struct profile_function *function)
{
    const struct map_entry *namesakes =
        function->symbol ? map_find(&walk->namesakes, short_key(function)) : NULL;
    bool ambiguous = !namesakes || namesakes->number > 1;
    function->label = ambiguous ? function->signature : function->symbol;
}

static uint32_t function_of(struct profile_walk *walk, uint32_t site_index)
{
    uint32_t *known = &walk->sites.items[site_index].function;
    if (*known)
        return *known - 1;
    const struct profile *profile = walk->frame->profile;
    const struct profile_site *site = &profile->sites.items[site_index];
    const struct profile_site *named =
        site->moment ? map_pointer(&walk->late_names, profile_site_identity(profile, site)) : NULL;
    named = named ? named : site;
    bool pooled = !named->symbol && !walk->query->filter.splits_unnamed;
    *known = add_function(walk,
                          (struct profile_function){.symbol = named->symbol,
                                                    .signature = pooled ? NULL : named->signature,
                                                    .object = &profile->objects.items[site->object],
                                                    .state = named->symbol   ? FUNCTION_NAMED
                                                             : site->pending ? FUNCTION_PENDING
                                                                             : FUNCTION_UNKNOWN});
    return *known - 1;
}

static enum field_id wait_of(struct profile_walk *walk)
{
    const struct profile *profile = walk->frame->profile;
    const struct profile_stack *stack = &profile->stacks.items[walk->hit->stack];
    struct sleep_clue sleep = {0};
    for (uint32_t i = 0; i < stack->depth; i++) {
        const struct profile_site *site = &profile->sites.items[stack->sites[i]];
        const struct profile_object *object = &profile->objects.items[site->object];
        if (object->id == PROFILE_RUNNABLE_ID)
            return FIELD_WAIT_QUEUED;
        if (!object->kernel || !site->symbol)
            continue;
        struct walk_site *walked = &walk->sites.items[stack->sites[i]];
        if (!walked->has_clue)
            walked->clue = sleep_clue_of_function(site->symbol);
        walked->has_clue = true;
        if (sleep_clue_add(&sleep, walked->clue))
            return sleep.state;
    }
    return FIELD_WAIT_OTHER;
}

static bool is_selected(struct profile_walk *walk)
{
    const struct profile_filter *filter = &walk->query->filter;
    if (filter->by_cpu && walk->hit->cpu != filter->cpu)
        return false;
    if (filter->by_task && !map_find(&walk->task_ids, walk->task->id) &&
        !map_find(&walk->process_ids, walk->task->process_id))
        return false;
    return !filter->by_wait || walk->totals.setup->unit != WEIGHT_WAIT_NS ||
           wait_of(walk) == filter->wait;
}

/* Every wait ends in the scheduler, and every tracepoint in the tracing code. */
static bool is_plumbing(const struct profile *profile, uint32_t site_index)
{
    static const char *const waiting[] = {"schedule", NULL};
    static const char *const tracing[] = {"perf_trace_", "do_perf_trace_", "traceiter_", "trace_",
                                          NULL};
    const struct profile_site *site = &profile->sites.items[site_index];
    if (!profile->objects.items[site->object].kernel || !site->symbol)
        return false;
    const char *name = site->symbol + strspn(site->symbol, "_");
    for (const char *const *at = profile->setup.tracepoint ? tracing : waiting; *at; at++)
        if (strncmp(name, *at, strlen(*at)) == 0)
            return true;
    return false;
}

/* Such a sample belongs to the function that called the plumbing. */
static uint32_t innermost_level(const struct profile *profile, const struct profile_stack *stack)
{
    uint32_t level = 0;
    while ((profile->setup.unit == WEIGHT_WAIT_NS || profile->setup.tracepoint) &&
           level + 1 < stack->depth && is_plumbing(profile, stack->sites[level]))
        level++;
    return level;
}

static void push_frame(struct profile_walk *walk, uint32_t function, uint64_t offset)
{
    walk->offsets[walk->depth] = offset;
    walk->stack[walk->depth++] = function;
}

static void push_inlined(struct profile_walk *walk, const struct profile_site *site)
{
    const struct profile *profile = walk->frame->profile;
    /* The real frames, and the pseudo-frame for a cut, always find room. */
    for (uint32_t link = site->inlined;
         link && walk->depth + PROFILE_STACK_LIMIT + 1 < PROFILE_WALK_DEPTH_LIMIT;) {
        const struct profile_inline *function = &profile->inlines.items[link - 1];
        uint32_t *known = &walk->inline_functions.items[link - 1];
        if (!*known)
            *known = add_function(
                walk, (struct profile_function){.inlined = true,
                                                .symbol = function->symbol,
                                                .signature = function->signature,
                                                .object = &profile->objects.items[site->object]});
        push_frame(walk, *known - 1, site->offset);
        link = function->caller;
    }
}

static bool is_hidden(const struct profile_walk *walk, const struct profile_stack *stack,
                      const struct profile_site *site)
{
    const struct profile_filter *filter = &walk->query->filter;
    const struct profile *profile = walk->frame->profile;
    const struct profile_object *object = &profile->objects.items[site->object];
    if (!object->kernel)
        return filter->hide_user && object->id != PROFILE_RUNNABLE_ID;
    /* A kernel thread has nothing else to show. */
    const struct profile_site *outermost = &profile->sites.items[stack->sites[stack->depth - 1]];
    return filter->hide_kernel || (profile->setup.hides_kernel && !filter->hide_user &&
                                   !profile->objects.items[outermost->object].kernel);
}

static bool runs_python(const struct profile *profile, const struct profile_stack *stack)
{
    for (uint32_t i = 0; i < stack->depth; i++)
        if (python_is_function(profile->sites.items[stack->sites[i]].symbol))
            return true;
    return false;
}

static bool load_stack(struct profile_walk *walk)
{
    const struct profile *profile = walk->frame->profile;
    const struct profile_stack *stack = &profile->stacks.items[walk->hit->stack];
    uint32_t first = innermost_level(profile, stack);
    uint32_t end =
        profile->setup.tracepoint && !profile->setup.call_graph ? first + 1 : stack->depth;
    /* The interpreter's work goes to the Python function that it was done for. */
    bool hides_interpreter = walk->has_python && runs_python(profile, stack);
    walk->depth = 0;
    for (uint32_t i = first; i < end && i < PROFILE_STACK_LIMIT; i++) {
        const struct profile_site *site = &profile->sites.items[stack->sites[i]];
        if (is_hidden(walk, stack, site)) {
            if (i == first && profile->setup.unit != WEIGHT_WAIT_NS)
                break;
            continue;
        }
        if (hides_interpreter && !python_is_function(site->symbol) &&
            python_is_interpreter(&profile->objects.items[site->object]))
            continue;
        bool innermost = walk->depth == 0;
        if (walk->frames == WALK_ALL_FRAMES)
            push_inlined(walk, site);
        if (innermost)
            walk->sampled_level = walk->depth;
        push_frame(walk, function_of(walk, stack->sites[i]), site->offset);
    }
    if (walk->depth && walk->frames == WALK_ALL_FRAMES && profile_stack_cut(profile, stack)) {
        struct profile_function cut = {.symbol = truncated.name, .object = &truncated};
        push_frame(walk, add_function(walk, cut) - 1, PROFILE_OFFSET_POOLED);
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
    if (!order && a->signature && b->signature)
        order = strcmp(a->signature, b->signature);
    if (!order && a->object && b->object)
        order = strcmp(a->object->name, b->object->name);
    return order ? order : ORDER(a->key, b->key);
}
