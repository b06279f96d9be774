#include "symbol/symbols.h"

#include "base/mem.h"
#include "symbol/listing.h"
#include "symbol/loader.h"
#include "symbol/state.h"

struct symbols *symbols_create(const struct os *os, const struct symbols_config *config)
{
    struct symbols *symbols = mem_zeroed(1, sizeof *symbols);
    objects_init(&symbols->objects, os, config);
    symbols->processes.objects = &symbols->objects;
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
    if (object->kind == OBJECT_JIT)
        object->outdated = true;
    return profile_add_site(profile, object->profile_index, location.offset);
}

/* False if the site must wait. */
static bool name_site(struct symbols *symbols, struct profile *profile, uint32_t index)
{
    const struct profile_site *site = &profile->sites.items[index];
    const struct profile_object *listed = &profile->objects.items[site->object];
    struct object *object = map_pointer(&symbols->objects.by_id, listed->id);
    struct symbol symbol;
    const char *name = NULL;
    if (object) {
        object = namer_of(symbols, object);
        object->used_ns = symbols->objects.now_ns;
        if (!loader_prepare(&symbols->objects, object))
            return false;
        name = object->kind == OBJECT_JIT ? jit_map_name(&object->jit_map, site->offset)
                                          : image_name(&object->image, site->offset, &symbol);
        if (!name && !listed->hint)
            profile_set_hint(profile, site->object, object->hint);
    }
    profile_name_site(profile, index, name);
    return true;
}

bool symbols_name_sites(struct symbols *symbols, struct profile *profile)
{
    worker_collect(symbols->objects.worker);
    bool named = true;
    for (uint32_t i = 0; i < profile->sites.count; i++)
        if (profile->sites.items[i].pending)
            named &= name_site(symbols, profile, i);
    objects_trim(&symbols->objects);
    return named;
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
