#include "symbol/symbols.h"

#include <inttypes.h>
#include <limits.h>
#include <stdio.h>

#include "base/mem.h"
#include "symbol/jit.h"
#include "symbol/listing.h"
#include "symbol/loader.h"
#include "symbol/state.h"

/* The wall clock can be set, and the boot clock runs on in a suspend. */
static void compare_clocks(struct symbols *symbols)
{
    const struct objects *objects = &symbols->objects;
    if (objects->config.clock != CLOCK_MONOTONIC)
        symbols->clock_offset_ns =
            os_now_ns(objects->os, CLOCK_MONOTONIC) - os_now_ns(objects->os, objects->config.clock);
}

struct symbols *symbols_create(const struct os *os, const struct symbols_config *config)
{
    struct symbols *symbols = mem_zeroed(1, sizeof *symbols);
    objects_init(&symbols->objects, os, config);
    symbols->processes.objects = &symbols->objects;
    compare_clocks(symbols);
    return symbols;
}

void symbols_destroy(struct symbols *symbols)
{
    if (!symbols)
        return;
    listing_free(&symbols->annotation.listing);
    processes_free(&symbols->processes);
    kernel_free(&symbols->kernel);
    objects_free(&symbols->objects);
    free(symbols);
}

void symbols_allow_large_debug_data(struct symbols *symbols)
{
    symbols->objects.large_debug_data = true;
}

void symbols_note_mapping(struct symbols *symbols, pid_t pid, const struct mapping *mapping)
{
    space_map(&processes_get(&symbols->processes, pid)->space, mapping);
}

void symbols_note_fork(struct symbols *symbols, pid_t parent, pid_t child)
{
    processes_fork(&symbols->processes, parent, child);
}

void symbols_note_exec(struct symbols *symbols, pid_t pid)
{
    processes_exec(&symbols->processes, pid);
}

void symbols_forget_process(struct symbols *symbols, pid_t pid)
{
    processes_forget(&symbols->processes, pid);
}

void symbols_note_loss(struct symbols *symbols)
{
    symbols->processes.losses++;
}

void symbols_note_time(struct symbols *symbols, uint64_t time_ns)
{
    symbols->sample_ns = time_ns + symbols->clock_offset_ns;
}

/* The object whose image holds the names. */
static struct object *namer_of(const struct symbols *symbols, struct object *object)
{
    return object->kind == OBJECT_MODULE ? symbols->kernel.core : object;
}

/* Once for each object and profile. */
static void enter_profile(struct symbols *symbols, struct profile *profile,
                          const struct mapped_process *process, const struct location *location)
{
    struct object *object = location->object;
    object->profile_index = profile_add_object(
        profile,
        &(struct profile_object){.id = object->id, .name = object->name, .kernel = !process});
    if (location->origin) {
        struct binary_place place = {location->origin->mapping, process->proc_id, process->parent};
        objects_note_use(&symbols->objects, object, &place);
    } else {
        objects_note_use(&symbols->objects, object, NULL);
    }
    if (process && object->jit)
        jit_note_use(&symbols->objects, object, &process->space, process->proc_id, process->parent);
    else
        loader_prepare(&symbols->objects, namer_of(symbols, object));
}

uint32_t symbols_locate(struct symbols *symbols, struct profile *profile, pid_t pid,
                        uint64_t address, bool kernel)
{
    struct mapped_process *process = kernel ? NULL : processes_get(&symbols->processes, pid);
    struct location location = {.offset = address};
    if (process)
        location = processes_locate(&symbols->processes, process, address);
    else
        location.object = kernel_locate(&symbols->kernel, &symbols->objects, address);

    struct object *object = location.object;
    if (object->profile_index >= profile->objects.count ||
        profile->objects.items[object->profile_index].id != object->id)
        enter_profile(symbols, profile, process, &location);
    uint32_t moment =
        object->jit ? jit_moment(&symbols->objects, object->jit, symbols->sample_ns) : 0;
    return profile_add_site_at(profile, object->profile_index, location.offset, moment);
}

/* How one of a profile's objects stands, in one pass over its sites. */
struct namer {
    bool checked, ready;
    bool wants_inlines;
    struct object *object; /* NULL if it has been dropped */
    offset_list unresolved;
};

static void check_namer(struct symbols *symbols, struct profile *profile, uint32_t index,
                        struct namer *namer)
{
    struct objects *objects = &symbols->objects;
    struct profile_object *listed = &profile->objects.items[index];
    struct object *object = map_pointer(&objects->by_id, listed->id);
    *namer = (struct namer){.checked = true, .ready = true};
    if (!object)
        return;
    if (object->found) {
        object = object->found;
        listed->id = object->id;
    }
    namer->object = object = namer_of(symbols, object);
    object->used_ns = objects->now_ns;
    namer->ready =
        object->jit ? jit_prepare(objects, object, profile) : loader_prepare(objects, object);
    namer->wants_inlines =
        profile->setup.call_graph && object->kind == OBJECT_BINARY &&
        object->state == OBJECT_LOADED && objects_admit_inlines(objects, object) &&
        !(object->awaits_inlines &&
          worker_is_stuck(objects->worker, JOB_INLINES, mapping_device(&object->place.mapping)));
}

/* Where the name is lost, the function's start still keeps its samples apart from the others'. */
static void sign_by_start(struct profile *profile, uint32_t index, const struct object *object)
{
    uint64_t start;
    if (!image_find_start(&object->image, profile->sites.items[index].offset, &start))
        return;
    char signature[NAME_MAX + sizeof "+0xffffffffffffffff"];
    snprintf(signature, sizeof signature, "%.*s+0x%" PRIx64, NAME_MAX, object->name, start);
    profile_set_function(profile, index, NULL, signature);
}

/* A site gets its own name at once, and stays pending for what was inlined there. */
static void name_site(struct symbols *symbols, struct profile *profile, uint32_t index,
                      struct namer *namer)
{
    struct profile_site *site = &profile->sites.items[index];
    struct object *object = namer->object;
    if (object && object->jit) {
        jit_name_site(&symbols->objects, object, profile, index);
    } else if (object && !site->symbol) {
        struct symbol symbol;
        const char *name = image_name(&object->image, site->offset, &symbol);
        profile_set_function(profile, index, name, symbol.signature);
        if (!name)
            sign_by_start(profile, index, object);
    }
    if (object && !site->symbol && !profile->objects.items[site->object].hint)
        profile_set_hint(profile, site->object, object->hint);
    site->pending = object && site->symbol && namer->wants_inlines &&
                    !(object->inlines && inline_table_apply(object->inlines, profile, index));
    if (site->pending && !object->awaits_inlines)
        vec_push(&namer->unresolved, site->offset);
}

static bool name_own_sites(struct symbols *symbols, struct profile *profile)
{
    struct namer *namers = mem_zeroed(profile->objects.count, sizeof *namers);
    bool named = true;
    for (uint32_t i = 0; i < profile->sites.count; i++) {
        const struct profile_site *site = &profile->sites.items[i];
        struct namer *namer = &namers[site->object];
        if (site->pending && !namer->checked)
            check_namer(symbols, profile, site->object, namer);
        if (site->pending && namer->ready)
            name_site(symbols, profile, i, namer);
        named &= !site->pending;
    }
    for (size_t i = 0; i < profile->objects.count; i++) {
        struct namer *namer = &namers[i];
        if (namer->unresolved.count && !namer->object->awaits_inlines)
            loader_find_inlines(&symbols->objects, namer->object, &namer->unresolved);
        vec_free(&namer->unresolved);
    }
    free(namers);
    return named;
}

bool symbols_name_sites(struct symbols *symbols, struct profile *profile)
{
    struct objects *objects = &symbols->objects;
    if (!profile->naming_serial) {
        profile->naming_serial = ++objects->naming_serial;
        profile->late_names_pending = true;
        compare_clocks(symbols);
    }
    if (profile->late_names_pending)
        profile->late_names_pending = !jit_add_late_names(objects, profile);
    bool named = name_own_sites(symbols, profile);
    objects_trim(objects);
    return named && !profile->late_names_pending;
}

int symbols_ready_fd(const struct symbols *symbols)
{
    return worker_ready_fd(symbols->objects.worker);
}

void symbols_acknowledge(struct symbols *symbols)
{
    worker_acknowledge(symbols->objects.worker);
    worker_collect(symbols->objects.worker);
}
