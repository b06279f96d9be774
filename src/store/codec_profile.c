/*
 * A profile is most of a frame, so it is written a field at a time, each value beside the one that
 * predicts it best. Sites and stacks are numbered in order of first use, which makes most
 * references "the next new one".
 */
#include "base/cpulist.h"
#include "base/mem.h"
#include "store/codec.h"

#define TOO_LARGE "too large a profile"

static void put_reference(struct wire_out *out, uint32_t index, uint32_t *next_new)
{
    wire_put(out, index == *next_new ? 0 : (uint64_t)index + 1);
    if (index >= *next_new)
        *next_new = index + 1;
}

static uint32_t check_index(struct wire_in *in, uint64_t index, size_t count)
{
    if (index < count)
        return (uint32_t)index;
    wire_refuse(in, "an index is out of range");
    return 0;
}

static uint32_t get_reference(struct wire_in *in, size_t count, uint32_t *next_new)
{
    uint64_t tag = wire_get(in);
    uint32_t index = check_index(in, tag == 0 ? *next_new : tag - 1, count);
    if (index >= *next_new)
        *next_new = index + 1;
    return index;
}

static void put_heading(struct wire_out *out, const struct profile *profile)
{
    const struct profile_setup *setup = &profile->setup;
    wire_put_text(out, setup->event, WIRE_NAME_LIMIT);
    wire_put(out, setup->unit);
    wire_put(out, setup->mode);
    wire_put(out, setup->value);
    wire_put(out, setup->asked);
    wire_put(out, setup->call_graph);
    wire_put(out, setup->user_only);
    wire_put(out, profile->lost);
    wire_put(out, profile->throttled);
    wire_put(out, profile->measured_ns);
}

static void get_heading(struct wire_in *in, struct profile *profile)
{
    struct profile_setup *setup = &profile->setup;
    setup->event = wire_get_required_text(in, WIRE_NAME_LIMIT);
    setup->unit = (enum weight_unit)wire_get_up_to(in, WEIGHT_WAIT_NS);
    setup->mode = (enum sample_mode)wire_get_up_to(in, SAMPLE_PERIOD);
    setup->value = wire_get(in);
    setup->asked = wire_get(in);
    setup->call_graph = wire_get_up_to(in, 1);
    setup->user_only = wire_get_up_to(in, 1);
    profile->lost = wire_get(in);
    profile->throttled = wire_get(in);
    profile->measured_ns = wire_get(in);
}

static void put_objects(struct wire_out *out, const struct profile *profile)
{
    wire_put_count(out, profile->objects.count, CODEC_OBJECT_LIMIT, TOO_LARGE);
    VEC_FOREACH (object, &profile->objects) {
        wire_put(out, object->id);
        wire_put_text(out, object->name, WIRE_NAME_LIMIT);
        wire_put_text(out, object->hint, WIRE_NAME_LIMIT);
        wire_put(out, object->kernel);
    }
}

static void get_objects(struct wire_in *in, struct profile *profile)
{
    for (size_t left = wire_get_count(in, CODEC_OBJECT_LIMIT); left > 0; left--) {
        struct profile_object *object = vec_push(&profile->objects, (struct profile_object){0});
        object->id = wire_get(in);
        object->name = wire_get_required_text(in, WIRE_NAME_LIMIT);
        object->hint = wire_get_text(in, WIRE_NAME_LIMIT);
        object->kernel = wire_get_up_to(in, 1);
    }
}

/* Replaces each site's name number by its namesake: the latest earlier site with that name. */
static void find_namesakes(uint32_t *names, size_t site_count, size_t text_count)
{
    uint32_t *latest = mem_zeroed(text_count + 1, sizeof *latest);
    for (size_t i = 0; i < site_count; i++) {
        uint32_t name = names[i];
        names[i] = latest[name];
        latest[name] = (uint32_t)i + 1;
    }
    free(latest);
}

/* `namesake` is a site's index plus one, or 0. */
static struct profile_site site_or_zero(const struct profile_site *sites, uint32_t namesake)
{
    return namesake ? sites[namesake - 1] : (struct profile_site){0};
}

static uint64_t expected_offset(const struct profile_site *sites, size_t site, uint32_t namesake,
                                const uint64_t *object_offsets)
{
    uint32_t object = sites[site].object;
    struct profile_site earlier = site_or_zero(sites, namesake);
    return earlier.symbol && earlier.object == object ? earlier.offset : object_offsets[object];
}

/*
 * A kernel address tells where the kernel was loaded, so none is written. A broken user stack, or
 * a sample that skidded, can put one in another object; no other offset has the top bit.
 */
static uint64_t written_offset(const struct profile *profile, const struct profile_site *site)
{
    bool secret = profile->objects.items[site->object].kernel || site->offset >> 63;
    return secret ? PROFILE_OFFSET_POOLED : site->offset;
}

static void put_sites(struct wire_out *out, const struct profile *profile)
{
    size_t count = profile->sites.count;
    struct profile_site *sites = mem_zeroed(count, sizeof *sites);
    for (size_t i = 0; i < count; i++) {
        sites[i] = profile->sites.items[i];
        sites[i].offset = written_offset(profile, &sites[i]);
    }
    wire_put_count(out, count, CODEC_ENTRY_LIMIT, TOO_LARGE);
    uint32_t *namesakes = mem_zeroed(count, sizeof *namesakes);
    for (size_t i = 0; i < count; i++)
        namesakes[i] = (uint32_t)wire_put_text(out, sites[i].symbol, WIRE_TEXT_LIMIT);
    find_namesakes(namesakes, count, out->texts.count);

    for (size_t i = 0; i < count; i++)
        wire_put_near(out, sites[i].object, site_or_zero(sites, namesakes[i]).object);
    uint64_t *object_offsets = mem_zeroed(profile->objects.count, sizeof *object_offsets);
    for (size_t i = 0; i < count; i++) {
        wire_put_near(out, sites[i].offset,
                      expected_offset(sites, i, namesakes[i], object_offsets));
        object_offsets[sites[i].object] = sites[i].offset;
    }
    free(object_offsets);
    free(namesakes);
    free(sites);
}

static void get_sites(struct wire_in *in, struct profile *profile)
{
    size_t count = wire_get_count(in, CODEC_ENTRY_LIMIT);
    struct profile_site *sites = vec_reserve(&profile->sites, count);
    profile->sites.count = count;
    uint32_t *namesakes = mem_zeroed(count, sizeof *namesakes);
    for (size_t i = 0; i < count; i++) {
        sites[i] = (struct profile_site){.symbol = wire_get_text(in, WIRE_TEXT_LIMIT)};
        namesakes[i] = (uint32_t)in->last_text;
    }
    find_namesakes(namesakes, count, in->texts.count);

    for (size_t i = 0; i < count; i++) {
        uint64_t object = wire_get_near(in, site_or_zero(sites, namesakes[i]).object);
        sites[i].object = check_index(in, object, profile->objects.count);
    }
    uint64_t *object_offsets = mem_zeroed(profile->objects.count, sizeof *object_offsets);
    for (size_t i = 0; i < count && !in->fault; i++) {
        sites[i].offset =
            wire_get_near(in, expected_offset(sites, i, namesakes[i], object_offsets));
        object_offsets[sites[i].object] = sites[i].offset;
    }
    free(object_offsets);
    free(namesakes);
}

static void put_stacks(struct wire_out *out, const struct profile *profile)
{
    wire_put_count(out, profile->stacks.count, CODEC_ENTRY_LIMIT, TOO_LARGE);
    uint32_t next_site = 0;
    VEC_FOREACH (stack, &profile->stacks) {
        wire_put(out, stack->depth);
        for (uint32_t i = 0; i < stack->depth; i++)
            put_reference(out, stack->sites[i], &next_site);
    }
}

static void get_stacks(struct wire_in *in, struct profile *profile)
{
    uint32_t next_site = 0;
    for (size_t left = wire_get_count(in, CODEC_ENTRY_LIMIT); left > 0 && !in->fault; left--) {
        uint32_t depth = (uint32_t)wire_get_count(in, PROFILE_STACK_LIMIT);
        if (depth == 0)
            wire_refuse(in, "a stack is empty");
        uint32_t *sites = arena_alloc(&profile->arena, depth * sizeof *sites);
        for (uint32_t i = 0; i < depth; i++)
            sites[i] = get_reference(in, profile->sites.count, &next_site);
        vec_push(&profile->stacks,
                 (struct profile_stack){.sites = sites, .depth = (uint16_t)depth});
    }
}

/* Exact at a fixed period, and near in frequency mode. */
static uint64_t expected_weight(const struct profile_hit *hits, size_t index)
{
    if (index == 0)
        return 0;
    return hits[index - 1].weight / u64_max(hits[index - 1].samples, 1) * hits[index].samples;
}

static void put_hits(struct wire_out *out, const struct profile *profile)
{
    wire_put_count(out, profile->hits.count, CODEC_ENTRY_LIMIT, TOO_LARGE);
    VEC_FOREACH (hit, &profile->hits) {
        wire_put(out, hit->task);
        wire_put(out, (uint32_t)(hit->cpu + 1));
    }
    uint32_t next_stack = 0;
    VEC_FOREACH (hit, &profile->hits)
        put_reference(out, hit->stack, &next_stack);
    VEC_FOREACH (hit, &profile->hits)
        wire_put(out, hit->samples);
    for (size_t i = 0; i < profile->hits.count; i++)
        wire_put_near(out, profile->hits.items[i].weight, expected_weight(profile->hits.items, i));
}

static void get_hits(struct wire_in *in, struct profile *profile, size_t task_count)
{
    size_t count = wire_get_count(in, CODEC_ENTRY_LIMIT);
    struct profile_hit *hits = vec_reserve(&profile->hits, count);
    profile->hits.count = count;
    for (size_t i = 0; i < count; i++) {
        hits[i] = (struct profile_hit){.task = check_index(in, wire_get(in), task_count)};
        hits[i].cpu = (int32_t)wire_get_up_to(in, CPULIST_LIMIT) - 1;
    }
    uint32_t next_stack = 0;
    for (size_t i = 0; i < count; i++)
        hits[i].stack = get_reference(in, profile->stacks.count, &next_stack);
    for (size_t i = 0; i < count; i++)
        hits[i].samples = wire_get(in);
    for (size_t i = 0; i < count; i++) {
        hits[i].weight = wire_get_near(in, expected_weight(hits, i));
        profile->samples = u64_sum(profile->samples, hits[i].samples);
        profile->weight = u64_sum(profile->weight, hits[i].weight);
    }
}

static void put_inlines(struct wire_out *out, const struct profile *profile)
{
    wire_put_count(out, profile->inlines.count, CODEC_ENTRY_LIMIT, TOO_LARGE);
    VEC_FOREACH (function, &profile->inlines) {
        wire_put_text(out, function->symbol, WIRE_TEXT_LIMIT);
        wire_put_text(out, function->signature, WIRE_TEXT_LIMIT);
        wire_put(out, function->caller);
    }
}

static void get_inlines(struct wire_in *in, struct profile *profile)
{
    size_t count = wire_get_count(in, CODEC_ENTRY_LIMIT);
    uint8_t *depths = mem_zeroed(count + 1, sizeof *depths);
    for (size_t i = 0; i < count; i++) {
        struct profile_inline *function = vec_push(&profile->inlines, (struct profile_inline){0});
        function->symbol = wire_get_required_text(in, WIRE_TEXT_LIMIT);
        function->signature = wire_get_text(in, WIRE_TEXT_LIMIT);
        function->caller = (uint32_t)wire_get_up_to(in, i);
        depths[i + 1] = (uint8_t)wire_check(in, depths[function->caller] + 1, PROFILE_INLINE_LIMIT);
    }
    free(depths);
}

static void put_late_names(struct wire_out *out, const struct profile *profile)
{
    wire_put_count(out, profile->late_names.count, CODEC_ENTRY_LIMIT, TOO_LARGE);
    VEC_FOREACH (name, &profile->late_names) {
        wire_put(out, name->object);
        wire_put(out, name->offset);
        wire_put(out, name->moment);
        wire_put_text(out, name->symbol, WIRE_TEXT_LIMIT);
        wire_put_text(out, name->signature, WIRE_TEXT_LIMIT);
    }
}

static void get_late_names(struct wire_in *in, struct profile *profile)
{
    for (size_t left = wire_get_count(in, CODEC_ENTRY_LIMIT); left > 0; left--) {
        struct profile_site *name = vec_push(&profile->late_names, (struct profile_site){0});
        name->object = check_index(in, wire_get(in), profile->objects.count);
        name->offset = wire_get(in);
        name->moment = (uint32_t)wire_get_up_to(in, UINT32_MAX);
        name->symbol = wire_get_required_text(in, WIRE_TEXT_LIMIT);
        name->signature = wire_get_text(in, WIRE_TEXT_LIMIT);
    }
}

/* What format 1 lacks. */
static void put_details(struct wire_out *out, const struct profile *profile)
{
    wire_put(out, profile->setup.tracepoint);
    wire_put(out, profile->setup.hides_kernel);
    put_inlines(out, profile);
    VEC_FOREACH (site, &profile->sites)
        wire_put_text(out, site->signature, WIRE_TEXT_LIMIT);
    VEC_FOREACH (site, &profile->sites)
        wire_put(out, site->inlined);
    VEC_FOREACH (site, &profile->sites)
        wire_put(out, site->moment);
    VEC_FOREACH (stack, &profile->stacks)
        wire_put(out, profile_stack_cut(profile, stack));
    put_late_names(out, profile);
}

static void get_details(struct wire_in *in, struct profile *profile)
{
    profile->setup.tracepoint = wire_get_up_to(in, 1);
    profile->setup.hides_kernel = wire_get_up_to(in, 1);
    get_inlines(in, profile);
    VEC_FOREACH (site, &profile->sites)
        site->signature = wire_get_text(in, WIRE_TEXT_LIMIT);
    VEC_FOREACH (site, &profile->sites)
        site->inlined = (uint32_t)wire_get_up_to(in, profile->inlines.count);
    VEC_FOREACH (site, &profile->sites)
        site->moment = (uint32_t)wire_get_up_to(in, UINT32_MAX);
    VEC_FOREACH (stack, &profile->stacks)
        stack->cut = (uint8_t)wire_get_up_to(in, STACK_CUT_COUNT - 1);
    get_late_names(in, profile);
}

void codec_put_profile(struct wire_out *out, const struct profile *profile)
{
    put_heading(out, profile);
    put_objects(out, profile);
    put_sites(out, profile);
    put_stacks(out, profile);
    put_hits(out, profile);
    put_details(out, profile);
}

struct profile *codec_get_profile(struct wire_in *in, size_t task_count)
{
    struct profile *profile = profile_create(&(struct profile_setup){0});
    in->arena = &profile->arena;
    get_heading(in, profile);
    get_objects(in, profile);
    get_sites(in, profile);
    get_stacks(in, profile);
    get_hits(in, profile, task_count);
    if (in->at < in->end)
        get_details(in, profile);
    return profile;
}
