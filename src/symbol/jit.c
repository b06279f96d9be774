#include "symbol/jit.h"

#include <string.h>

#include "base/hash.h"
#include "base/mem.h"

#define MOMENT_SHIFT 24              /* a moment lasts 17 ms */
#define READ_WAIT_NS (5 * NS_PER_MS) /* spares the screen a frame without names */

enum {
    TIMED_UNNAMED_LIMIT = 1 << 15, /* beyond it, a process's unnamed addresses lose their moments */
    UNNAMED_LIMIT = 1 << 18,       /* of all processes */
};

struct reading {
    struct job job;
    struct object *object; /* not for the worker */
    struct jit_files *files;
    bool needed; /* even if nothing has changed since they were unloaded */
    bool last;
    uint64_t serial;
    struct binary_request *dump; /* NULL unless it is to be opened */
};

static void run_reading(struct job *job)
{
    struct reading *reading = (struct reading *)job;
    jit_files_read(reading->files, reading->dump, reading->needed);
    if (reading->last)
        jit_files_close(reading->files);
}

static void deliver_reading(struct job *job)
{
    struct reading *reading = (struct reading *)job;
    struct object *object = reading->object;
    object->state = OBJECT_LOADED;
    object->hint = reading->files->hint;
    object->jit->files = reading->files;
    object->jit->read_serial = reading->serial;
    object->jit->finished = reading->last;
    reading->files = NULL;
}

static void destroy_reading(struct job *job)
{
    struct reading *reading = (struct reading *)job;
    jit_files_destroy(reading->files);
    free(reading->dump);
    free(reading);
}

static void start_reading(struct objects *objects, struct object *object, bool needed)
{
    struct jit *jit = object->jit;
    struct reading *reading = mem_zeroed(1, sizeof *reading);
    *reading = (struct reading){{run_reading, deliver_reading, destroy_reading, JOB_JIT,
                                 .device = mapping_device(&object->place.mapping)},
                                object,
                                jit->files,
                                needed,
                                jit->ended,
                                objects->naming_serial,
                                NULL};
    if (jit->has_dump && jit->files->dump_fd < 0) {
        reading->dump = mem_zeroed(1, sizeof *reading->dump);
        binary_request_init(reading->dump, objects->os, &object->place);
        reading->dump->may_be_empty = true;
    }
    jit->files = NULL;
    jit->device = reading->job.device;
    object->state = OBJECT_LOADING;
    if (worker_try_now(objects->worker, &reading->job, READ_WAIT_NS)) {
        deliver_reading(&reading->job);
        destroy_reading(&reading->job);
    }
}

static bool refresh(struct objects *objects, struct object *object, uint64_t serial, bool needed)
{
    struct jit *jit = object->jit;
    if (jit->files && !jit->finished &&
        (jit->read_serial < serial || (needed && !jit->files->loaded)))
        start_reading(objects, object, needed);
    if (jit->files)
        return true;
    if (!worker_is_stuck(objects->worker, JOB_JIT, jit->device))
        return false;
    object->hint = "a file system with its perf map or jitdump does not answer";
    return true;
}

/* A runtime maps its jitdump as code, for the very purpose of being seen. */
static const struct origin *find_dump(const struct space *space)
{
    const struct origin *newest = NULL; /* a child may have its parent's too */
    VEC_FOREACH (region, &space->regions) {
        const char *name = strrchr(region->origin->path, '/');
        if (name && strncmp(name, "/jit-", strlen("/jit-")) == 0 && strstr(name, ".dump") &&
            (!newest || region->origin->mapping.time_ns > newest->mapping.time_ns))
            newest = region->origin;
    }
    return newest;
}

void jit_note_use(struct objects *objects, struct object *object, const struct space *space,
                  pid_t pid, pid_t parent)
{
    struct jit *jit = object->jit;
    const struct origin *dump = jit->has_dump ? NULL : find_dump(space);
    if (dump) {
        object->place = (struct binary_place){dump->mapping, pid, parent};
        object->place.mapping.path = mem_strdup(dump->path);
        jit->has_dump = true;
    }
    bool first = !jit->followed;
    if (first)
        vec_push(&objects->generated, object_retain(object));
    jit->followed = true;
    /* While the process is there, to get hold of what will be out of reach after it. */
    if ((first || dump) && jit->files)
        start_reading(objects, object, true);
}

void jit_note_end(struct jit *jit)
{
    jit->ended = true;
}

uint32_t jit_moment(const struct objects *objects, const struct jit *jit, uint64_t time_ns)
{
    if (!jit->has_dump || !time_ns)
        return JIT_ANY_MOMENT;
    return JIT_ANY_MOMENT + 1 +
           (uint32_t)(u64_excess(time_ns, objects->started_ns) >> MOMENT_SHIFT);
}

bool jit_prepare(struct objects *objects, struct object *object, const struct profile *profile)
{
    return refresh(objects, object, profile->naming_serial, true);
}

struct names {
    struct strbuf symbol, signature;
};

/* Sets the site's symbol and signature, which last as long as `names` and the files. */
static bool look_up(const struct objects *objects, const struct jit_files *files,
                    struct profile_site *site, struct names *names)
{
    uint64_t time_ns = JIT_DUMP_ANY_TIME;
    if (site->moment > JIT_ANY_MOMENT) /* its middle */
        time_ns = objects->started_ns +
                  ((2 * (uint64_t)(site->moment - JIT_ANY_MOMENT) - 1) << (MOMENT_SHIFT - 1));
    const char *name = files ? jit_dump_name(&files->dump, site->offset, time_ns) : NULL;
    site->symbol = name || !files ? name : jit_map_name(&files->map, site->offset);
    if (site->symbol && demangle(site->symbol, &names->symbol)) {
        site->signature =
            demangle_signature(site->symbol, &names->signature) ? names->signature.bytes : NULL;
        site->symbol = names->symbol.bytes;
    }
    return site->symbol != NULL;
}

static void names_free(struct names *names)
{
    strbuf_free(&names->symbol);
    strbuf_free(&names->signature);
}

/* Returns the moment under which a late name may come, or 0 if none will. */
static uint32_t remember(struct objects *objects, struct jit *jit, struct unnamed unnamed)
{
    if (jit->unnamed.count >= TIMED_UNNAMED_LIMIT)
        unnamed.moment = JIT_ANY_MOMENT;
    uint64_t key = hash_mix(unnamed.moment, unnamed.address);
    if (map_find(&jit->unnamed_keys, key))
        return unnamed.moment;
    if (jit->finished || objects->unnamed_count >= UNNAMED_LIMIT)
        return 0;
    map_insert(&jit->unnamed_keys, key, NULL);
    vec_push(&jit->unnamed, unnamed);
    objects->unnamed_count++;
    return unnamed.moment;
}

void jit_name_site(struct objects *objects, struct object *object, struct profile *profile,
                   uint32_t index)
{
    struct profile_site site = profile->sites.items[index];
    struct names names = {0};
    /* Late names must not come in an earlier frame than the sites that they are for. */
    object->jit->late_serial = u64_max(object->jit->late_serial, profile->naming_serial - 1);
    if (look_up(objects, object->jit->files, &site, &names))
        profile_set_function(profile, index, site.symbol, site.signature);
    else
        profile->sites.items[index].moment =
            remember(objects, object->jit, (struct unnamed){site.offset, site.moment});
    names_free(&names);
}

static void add_late_names(struct objects *objects, struct object *object, struct profile *profile)
{
    struct jit *jit = object->jit;
    struct names names = {0};
    for (size_t i = jit->unnamed.count; i-- > 0;) {
        struct unnamed unnamed = jit->unnamed.items[i];
        struct profile_site site = {.offset = unnamed.address, .moment = unnamed.moment};
        if (!look_up(objects, jit->files, &site, &names))
            continue;
        site.object = profile_add_object(
            profile, &(struct profile_object){.id = object->id, .name = object->name});
        profile_add_late_name(profile, site);
        map_remove(&jit->unnamed_keys, hash_mix(unnamed.moment, unnamed.address));
        vec_remove_unordered(&jit->unnamed, i);
        objects->unnamed_count--;
    }
    names_free(&names);
    jit->files->changed = false;
}

bool jit_add_late_names(struct objects *objects, struct profile *profile)
{
    bool complete = true;
    for (size_t i = objects->generated.count; i-- > 0;) {
        struct object *object = objects->generated.items[i];
        struct jit *jit = object->jit;
        if (jit->late_serial >= profile->naming_serial || (!jit->unnamed.count && !jit->ended))
            continue;
        if (!refresh(objects, object, profile->naming_serial, false)) {
            complete = false;
            continue;
        }
        jit->late_serial = profile->naming_serial;
        if (jit->files && jit->files->changed)
            add_late_names(objects, object, profile);
        if (jit->finished) {
            objects->unnamed_count -= jit->unnamed.count;
            vec_free(&jit->unnamed);
            map_free(&jit->unnamed_keys);
            object_release(object);
            vec_remove_unordered(&objects->generated, i);
        }
    }
    return complete;
}
