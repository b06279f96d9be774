#include "symbol/objects.h"

#include <string.h>
#include <unistd.h>

#include "base/hash.h"
#include "base/mem.h"
#include "symbol/cfi.h"
#include "symbol/loader.h"

#define TRIM_INTERVAL_NS NS_PER_S
#define IDLE_NS (10 * NS_PER_S)
#define IDLE_OBJECT_LIMIT 512
#define IDLE_BYTES_LIMIT ((size_t)4 << 20)
#define TOTAL_BYTES_LIMIT ((size_t)512 << 20)
#define DELETED_SUFFIX " (deleted)"

void objects_init(struct objects *objects, const struct os *os, const struct symbols_config *config)
{
    elf_file_prepare();
    *objects = (struct objects){.os = os,
                                .config = *config,
                                .worker = worker_create(),
                                .now_ns = os_now_ns(os, CLOCK_MONOTONIC),
                                .started_wall_ns = os_now_ns(os, CLOCK_REALTIME)};
}

static void unload(struct object *object)
{
    image_free(&object->image);
    jit_map_free(&object->jit_map);
    cfi_destroy(object->cfi);
    object->cfi = NULL;
    object->state = OBJECT_UNLOADED;
}

static void destroy(struct object *object)
{
    unload(object);
    free((char *)object->place.mapping.path);
    free(object->name);
    free(object);
}

void objects_free(struct objects *objects)
{
    worker_destroy(objects->worker);
    MAP_FOREACH (entry, &objects->by_id)
        destroy(entry->pointer);
    map_free(&objects->by_id);
    map_free(&objects->by_inode);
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

static uint64_t inode_key(const struct mapping *mapping)
{
    uint64_t device = (uint64_t)mapping->device_major << 32 | mapping->device_minor;
    return hash_mix(hash_mix(device, mapping->inode), mapping->inode_generation);
}

static struct object *intern_binary(struct objects *objects, uint64_t id, const char *path)
{
    const char *slash = strrchr(path, '/');
    const char *base = slash ? slash + 1 : path, *suffix = strstr(base, DELETED_SUFFIX);
    char *name = mem_strndup(base, suffix ? (size_t)(suffix - base) : strlen(base));
    struct object *object = objects_intern(objects, OBJECT_BINARY, id, name);
    free(name);
    return object;
}

/* The version last seen at the mapping's inode, if it is old enough to be the one mapped. */
static struct object *known_version(struct objects *objects, const struct mapping *mapping,
                                    uint64_t mapped_wall_ns)
{
    const struct map_entry *entry = map_find(&objects->by_inode, inode_key(mapping));
    struct object *object = entry ? map_pointer(&objects->by_id, entry->number) : NULL;
    return object && object->version.written_ns <= mapped_wall_ns ? object : NULL;
}

static struct object *find_binary(struct objects *objects, const struct binary_place *place,
                                  int *fd)
{
    const struct mapping *mapping = &place->mapping;
    uint64_t wall_ns = os_now_ns(objects->os, CLOCK_REALTIME), mapped_ns = UINT64_MAX;
    if (mapping->time_ns)
        mapped_ns = u64_excess(
            wall_ns, u64_excess(os_now_ns(objects->os, objects->config.clock), mapping->time_ns));
    /* Records come in batches, so one look at a file serves all the processes of a batch. */
    struct object *known = known_version(objects, mapping, mapped_ns);
    if (known && mapped_ns <= known->confirmed_wall_ns)
        return known;

    struct binary_version version;
    *fd = binary_open(objects->os, place, &version);
    if (*fd < 0 && known && mapping->inode_generation)
        return known;
    if (*fd < 0)
        return intern_binary(objects, hash_text(inode_key(mapping), mapping->path), mapping->path);
    /* A time still to come is that of a file server whose clock is ahead. */
    if (version.written_ns > mapped_ns && version.written_ns <= wall_ns) {
        struct object *lost = intern_binary(objects, ~version.id, mapping->path);
        lost->kind = OBJECT_NAMELESS;
        lost->hint = "the file was overwritten after the process started";
        return known && known->id != version.id ? known : lost;
    }
    struct object *object = intern_binary(objects, version.id, mapping->path);
    object->version = version;
    object->confirmed_wall_ns = wall_ns;
    map_insert(&objects->by_inode, inode_key(mapping), NULL)->number = object->id;
    return object;
}

struct object *objects_for_binary(struct objects *objects, const struct binary_place *place)
{
    int fd = -1;
    struct object *object = find_binary(objects, place, &fd);
    objects_note_use(objects, object, place);
    if (fd >= 0)
        loader_offer(objects, object, fd);
    return object;
}

static int compare_recent_first(const void *left, const void *right)
{
    const struct object *a = *(struct object *const *)left, *b = *(struct object *const *)right;
    return ORDER(b->used_ns, a->used_ns);
}

static size_t bytes_of(const struct object *object)
{
    return image_bytes(&object->image) + jit_map_bytes(&object->jit_map) + cfi_bytes(object->cfi);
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

void objects_trim(struct objects *objects)
{
    objects->now_ns = os_now_ns(objects->os, CLOCK_MONOTONIC);
    if (objects->now_ns - objects->trimmed_ns < TRIM_INTERVAL_NS)
        return;
    /* Idleness is judged as of the last trim, so that a long refresh interval idles nothing. */
    uint64_t idle_before_ns = u64_excess(objects->trimmed_ns, IDLE_NS);
    objects->trimmed_ns = objects->now_ns;
    VEC(struct object *) all = {0};
    MAP_FOREACH (entry, &objects->by_id) {
        struct object *object = entry->pointer;
        if (object->state != OBJECT_LOADING && object->kind != OBJECT_KERNEL)
            vec_push(&all, object);
    }
    vec_sort(&all, compare_recent_first);
    size_t total_bytes = 0, idle_bytes = 0, idle_count = 0;
    VEC_FOREACH (item, &all) {
        struct object *object = *item;
        bool idle = object->used_ns < idle_before_ns;
        size_t bytes = bytes_of(object);
        total_bytes += bytes;
        idle_bytes += idle ? bytes : 0;
        if (idle && !object->references && ++idle_count > IDLE_OBJECT_LIMIT) {
            map_remove(&objects->by_id, object->id);
            destroy(object);
        } else if (bytes && (idle_bytes > IDLE_BYTES_LIMIT || total_bytes > TOTAL_BYTES_LIMIT)) {
            unload(object);
        }
    }
    if (idle_count > IDLE_OBJECT_LIMIT)
        forget_stale_inodes(objects);
    vec_free(&all);
}
