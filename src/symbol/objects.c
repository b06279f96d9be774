#include "symbol/objects.h"

#include <string.h>

#include "base/mem.h"
#include "symbol/cfi.h"
#include "symbol/inline_table.h"
#include "symbol/jit_code.h"

#define TRIM_INTERVAL_NS NS_PER_S
#define IDLE_NS (10 * NS_PER_S)
#define ENDED_NS (2 * NS_PER_S)
#define IDLE_OBJECT_LIMIT 512
#define IDLE_BYTES_LIMIT ((size_t)4 << 20)
#define TOTAL_BYTES_LIMIT ((size_t)512 << 20)
#define LARGE_OBJECT_BYTES ((size_t)256 << 10)
#define DEBUG_BYTES_LIMIT ((uint64_t)32 << 20)
#define LARGE_DEBUG_BYTES_LIMIT ((uint64_t)2 << 30)

typedef VEC(struct object *) object_list;

void objects_init(struct objects *objects, const struct os *os, const struct symbols_config *config)
{
    elf_file_prepare();
    *objects = (struct objects){.os = os,
                                .config = *config,
                                .worker = worker_create(),
                                .now_ns = os_now_ns(os, CLOCK_MONOTONIC),
                                .started_wall_ns = os_now_ns(os, CLOCK_REALTIME)};
    objects->started_ns = objects->now_ns;
}

uint64_t objects_debug_limit(const struct objects *objects)
{
    return objects->large_debug_data ? LARGE_DEBUG_BYTES_LIMIT : DEBUG_BYTES_LIMIT;
}

static void set_debug_bytes(struct objects *objects, struct object *object, size_t bytes)
{
    objects->debug_bytes = objects->debug_bytes - object->debug_bytes + bytes;
    object->debug_bytes = bytes;
}

static void drop_debug_data(struct objects *objects, struct object *object)
{
    if (!object->debug_bytes)
        return;
    if (object->inlines)
        inline_table_rest(object->inlines);
    set_debug_bytes(objects, object, 0);
    mem_return_unused(); /* libdw's many small blocks would stay in the worker's heap */
}

bool objects_admit_inlines(struct objects *objects, struct object *object)
{
    object->debug_used_ns = objects->now_ns;
    if (!object->refused_bytes)
        return true;
    if (objects->debug_bytes + object->refused_bytes > objects_debug_limit(objects))
        return false;
    set_debug_bytes(objects, object, object->refused_bytes);
    object->refused_bytes = 0;
    return true;
}

/* Dropping the others' instead would have each read again in turn, at 200 ms for a libc. */
void objects_keep_inlines(struct objects *objects, struct object *object,
                          struct inline_table *table)
{
    object->inlines = table;
    object->debug_used_ns = objects->now_ns;
    set_debug_bytes(objects, object, inline_table_debug_bytes(table));
    if (objects->debug_bytes > objects_debug_limit(objects)) {
        object->refused_bytes = object->debug_bytes;
        drop_debug_data(objects, object);
    }
}

static size_t bytes_of(const struct object *object)
{
    return image_bytes(&object->image) + jit_bytes(object->jit) + cfi_bytes(object->cfi);
}

static void unload(struct objects *objects, struct object *object)
{
    drop_debug_data(objects, object);
    bool large = bytes_of(object) > LARGE_OBJECT_BYTES;
    image_free(&object->image);
    jit_unload(object->jit);
    inline_table_destroy(object->inlines);
    object->inlines = NULL;
    cfi_destroy(object->cfi);
    object->cfi = NULL;
    object->state = OBJECT_UNLOADED;
    if (large)
        mem_return_unused(); /* a worker's heap may not be used again for long */
}

static void destroy(struct objects *objects, struct object *object)
{
    unload(objects, object);
    jit_destroy(object->jit);
    free((char *)object->place.mapping.path);
    free(object->name);
    free(object);
}

void objects_free(struct objects *objects)
{
    worker_destroy(objects->worker);
    MAP_FOREACH (entry, &objects->by_id)
        destroy(objects, entry->pointer);
    map_free(&objects->by_id);
    map_free(&objects->by_inode);
    map_free(&objects->being_found);
    vec_free(&objects->generated);
}

struct object *objects_intern(struct objects *objects, enum object_kind kind, uint64_t id,
                              const char *name)
{
    struct map_entry *entry = map_insert(&objects->by_id, id, NULL);
    if (!entry->pointer) {
        struct object *object = mem_zeroed(1, sizeof *object);
        object->id = id;
        object->kind = kind;
        object->name = mem_strdup(name);
        object->used_ns = objects->now_ns;
        entry->pointer = object;
    }
    return entry->pointer;
}

void objects_note_use(struct objects *objects, struct object *object,
                      const struct binary_place *place)
{
    object->used_ns = objects->now_ns;
    if (object->kind != OBJECT_BINARY || !place)
        return;
    char *path = (char *)object->place.mapping.path;
    if (!path || strcmp(path, place->mapping.path) != 0) {
        free(path);
        path = mem_strdup(place->mapping.path);
    }
    object->place = *place;
    object->place.mapping.path = path;
}

void objects_request(const struct objects *objects, const struct object *object,
                     struct binary_request *request)
{
    binary_request_init(request, objects->os, &object->place);
    request->vdso = object->kind == OBJECT_VDSO;
    request->version_id = object->version.id;
    /* A file that was out of reach at first is taken only if it is older than this run. */
    request->written_by_ns = objects->started_wall_ns;
}

static int compare_recent_first(const void *left, const void *right)
{
    const struct object *a = *(struct object *const *)left, *b = *(struct object *const *)right;
    return ORDER(b->used_ns, a->used_ns);
}

static void forget_stale_inodes(struct objects *objects)
{
    struct map kept = {0};
    MAP_FOREACH (entry, &objects->by_inode)
        if (map_find(&objects->by_id, entry->number))
            map_insert(&kept, entry->key, NULL)->number = entry->number;
    map_free(&objects->by_inode);
    objects->by_inode = kept;
}

/*
 * A build runs the same compiler again and again, so the tables of programs that have ended are
 * worth keeping, but only those of the most recent. `all` has the most recently used first. An
 * object used since `ended_before_ns` may still have sites to name.
 */
static void trim_ended(struct objects *objects, const object_list *all, uint64_t ended_before_ns)
{
    size_t kept_bytes = 0;
    VEC_FOREACH (item, all) {
        struct object *object = *item;
        if (object->kind != OBJECT_BINARY || object->references || object->state != OBJECT_LOADED)
            continue;
        size_t bytes = bytes_of(object) + inline_table_bytes(object->inlines);
        if (object->used_ns < ended_before_ns && kept_bytes + bytes > OBJECTS_ENDED_BYTES_LIMIT)
            unload(objects, object);
        else
            kept_bytes += bytes;
    }
}

void objects_trim(struct objects *objects)
{
    objects->now_ns = os_now_ns(objects->os, CLOCK_MONOTONIC);
    if (objects->now_ns - objects->trimmed_ns < TRIM_INTERVAL_NS)
        return;
    /* Idleness is judged as of the last trim, so that a long refresh interval idles nothing. */
    uint64_t idle_before_ns = u64_excess(objects->trimmed_ns, IDLE_NS);
    uint64_t ended_before_ns = u64_excess(objects->trimmed_ns, ENDED_NS);
    objects->trimmed_ns = objects->now_ns;
    object_list all = {0};
    MAP_FOREACH (entry, &objects->by_id) {
        struct object *object = entry->pointer;
        if (object->state != OBJECT_LOADING && !object->awaits_cfi && !object->awaits_inlines &&
            object->kind != OBJECT_KERNEL)
            vec_push(&all, object);
    }
    vec_sort(&all, compare_recent_first);
    if (!objects->large_debug_data)
        trim_ended(objects, &all, ended_before_ns);
    size_t total_bytes = 0, idle_bytes = 0, idle_count = 0;
    VEC_FOREACH (item, &all) {
        struct object *object = *item;
        bool idle = object->used_ns < idle_before_ns;
        size_t bytes = bytes_of(object);
        total_bytes += bytes;
        if (object->debug_used_ns < idle_before_ns)
            drop_debug_data(objects, object);
        idle_bytes += idle ? bytes + inline_table_bytes(object->inlines) : 0;
        if (idle && !object->references && ++idle_count > IDLE_OBJECT_LIMIT) {
            map_remove(&objects->by_id, object->id);
            object_release(object->found);
            destroy(objects, object);
        } else if (bytes && (idle_bytes > IDLE_BYTES_LIMIT || total_bytes > TOTAL_BYTES_LIMIT)) {
            unload(objects, object);
        }
    }
    if (idle_count > IDLE_OBJECT_LIMIT)
        forget_stale_inodes(objects);
    vec_free(&all);
}
