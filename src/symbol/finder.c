#include "symbol/finder.h"

#include <string.h>
#include <unistd.h>

#include "base/hash.h"
#include "base/mem.h"
#include "symbol/loader.h"

#define DELETED_SUFFIX " (deleted)"

struct look {
    struct job job;
    struct objects *objects; /* like `placeholder`, not for the worker */
    struct object *placeholder;
    struct binary_request request;
    uint64_t wall_ns, mapped_wall_ns; /* when it was asked for, and when the file was mapped */
    uint64_t loaded_id;               /* a version whose descriptor is not needed */
    uint64_t address;                 /* with `executable`, as finder_find_text takes them */
    bool executable;

    bool found;
    int fd;
    struct binary_version version;
};

static void destroy_look(struct job *job)
{
    struct look *look = (struct look *)job;
    if (look->fd >= 0)
        close(look->fd);
    free(look);
}

static void deliver_look(struct job *job);

static struct look *look_create(struct objects *objects, const struct binary_place *place,
                                void (*run)(struct job *job))
{
    struct look *look = mem_zeroed(1, sizeof *look);
    look->job = (struct job){run, deliver_look, destroy_look, JOB_SEARCH,
                             .device = mapping_device(&place->mapping)};
    look->objects = objects;
    look->fd = -1;
    binary_request_init(&look->request, objects->os, place);
    return look;
}

static bool look_now(struct look *look)
{
    return worker_try_now(look->objects->worker, &look->job, NS_PER_S / 2);
}

static uint64_t inode_key(const struct mapping *mapping)
{
    return hash_mix(hash_mix(mapping_device(mapping), mapping->inode), mapping->inode_generation);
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

static uint64_t file_key(const struct mapping *mapping)
{
    return hash_text(inode_key(mapping), mapping->path);
}

static void run_open(struct job *job)
{
    struct look *look = (struct look *)job;
    look->fd = binary_open(&look->request, &look->version);
    look->found = look->fd >= 0;
    if (look->found && look->version.id == look->loaded_id) {
        close(look->fd);
        look->fd = -1;
    }
}

static struct object *choose_version(struct objects *objects, const struct look *look)
{
    const struct mapping *mapping = &look->request.place.mapping;
    struct binary_version version = look->version;
    struct object *known = known_version(objects, mapping, look->mapped_wall_ns);
    if (!look->found && known && mapping->inode_generation)
        return known;
    if (!look->found)
        return intern_binary(objects, file_key(mapping), mapping->path);
    /* A time still to come is that of a file server whose clock is ahead. */
    if (version.written_ns > look->mapped_wall_ns &&
        version.written_ns <= os_now_ns(objects->os, CLOCK_REALTIME)) {
        struct object *lost = intern_binary(objects, ~version.id, mapping->path);
        lost->kind = OBJECT_NAMELESS;
        lost->hint = "the file was overwritten after the process started";
        return known && known->id != version.id ? known : lost;
    }
    struct object *object = intern_binary(objects, version.id, mapping->path);
    object->version = version;
    object->confirmed_wall_ns = look->wall_ns;
    map_insert(&objects->by_inode, inode_key(mapping), NULL)->number = object->id;
    return object;
}

static struct object *conclude(struct look *look)
{
    struct objects *objects = look->objects;
    struct object *object = choose_version(objects, look);
    objects_note_use(objects, object, &look->request.place);
    if (look->fd < 0 || object->id != look->version.id || !loader_offer(objects, object, look->fd))
        worker_close(objects->worker, look->fd, look->job.device);
    look->fd = -1;
    return object;
}

static void deliver_look(struct job *job)
{
    struct look *look = (struct look *)job;
    if (!look->placeholder) {
        worker_close(look->objects->worker, look->fd, job->device);
        look->fd = -1;
        return;
    }
    map_remove(&look->objects->being_found, file_key(&look->request.place.mapping));
    look->placeholder->found = object_retain(conclude(look));
    look->placeholder->state = OBJECT_LOADED;
    look->placeholder->used_ns = look->objects->now_ns;
}

static struct object *add_placeholder(struct objects *objects, const struct binary_place *place)
{
    uint64_t key = file_key(&place->mapping);
    struct object *object =
        intern_binary(objects, hash_mix(key, ++objects->placeholders), place->mapping.path);
    objects_note_use(objects, object, place);
    object->kind = OBJECT_PLACEHOLDER;
    object->state = OBJECT_LOADING;
    object->job_kind = JOB_SEARCH;
    map_insert(&objects->being_found, key, NULL)->pointer = object;
    return object;
}

struct object *finder_find(struct objects *objects, const struct binary_place *place)
{
    const struct mapping *mapping = &place->mapping;
    uint64_t wall_ns = os_now_ns(objects->os, CLOCK_REALTIME), mapped_ns = UINT64_MAX;
    if (mapping->time_ns)
        mapped_ns = u64_excess(
            wall_ns, u64_excess(os_now_ns(objects->os, objects->config.clock), mapping->time_ns));
    /* Records come in batches, so one look at a file serves all the processes of a batch. */
    struct object *known = known_version(objects, mapping, mapped_ns);
    if (known && mapped_ns <= known->confirmed_wall_ns) {
        objects_note_use(objects, known, place);
        return known;
    }
    struct object *object = map_pointer(&objects->being_found, file_key(mapping));
    if (object)
        return object;

    struct look *look = look_create(objects, place, run_open);
    look->wall_ns = wall_ns;
    look->mapped_wall_ns = mapped_ns;
    look->loaded_id = known && known->state == OBJECT_LOADED ? known->id : 0;
    if (!look_now(look))
        return look->placeholder = add_placeholder(objects, place);
    object = conclude(look);
    destroy_look(&look->job);
    return object;
}

static void run_check_magic(struct job *job)
{
    struct look *look = (struct look *)job;
    char magic[SELFMAG];
    int fd = binary_open(&look->request, NULL);
    if (fd < 0)
        return;
    look->found = pread(fd, magic, SELFMAG, 0) == SELFMAG && memcmp(magic, ELFMAG, SELFMAG) == 0;
    close(fd);
}

bool finder_is_elf(struct objects *objects, const struct binary_place *place)
{
    struct look *look = look_create(objects, place, run_check_magic);
    if (!look_now(look))
        return false;
    bool elf = look->found;
    destroy_look(&look->job);
    return elf;
}

/* Tries `mapping` as a part of `segment`, which tells where the whole file was put. */
static bool place_text(struct mapping *mapping, const GElf_Phdr *segment, const GElf_Phdr *text,
                       uint64_t address)
{
    uint64_t page_mask = (uint64_t)sysconf(_SC_PAGESIZE) - 1;
    if (mapping->file_offset < (segment->p_offset & ~page_mask) ||
        mapping->file_offset >= u64_sum(segment->p_offset, segment->p_filesz))
        return false;
    uint64_t bias = mapping->start - (mapping->file_offset - segment->p_offset + segment->p_vaddr);
    if (address - bias - text->p_vaddr >= text->p_filesz)
        return false;
    mapping->start = bias + text->p_vaddr;
    mapping->length = text->p_filesz;
    mapping->file_offset = text->p_offset;
    return true;
}

static void run_find_text(struct job *job)
{
    struct look *look = (struct look *)job;
    struct mapping *mapping = &look->request.place.mapping;
    struct elf_file file;
    if (!elf_file_open(&file, binary_open(&look->request, NULL)))
        return;
    /* The next mapping after moved code is the rest of that code, or else a later segment. */
    GElf_Phdr segment, text = {0};
    for (int i = 0; !look->found && i < PN_XNUM && gelf_getphdr(file.elf, i, &segment); i++) {
        if (segment.p_type != PT_LOAD)
            continue;
        if (segment.p_flags & PF_X)
            text = segment;
        if (look->executable == !!(segment.p_flags & PF_X))
            look->found = place_text(mapping, &segment, &text, look->address);
    }
    elf_file_close(&file);
}

bool finder_find_text(struct objects *objects, struct binary_place *neighbour, bool executable,
                      uint64_t address)
{
    struct look *look = look_create(objects, neighbour, run_find_text);
    look->address = address;
    look->executable = executable;
    if (!look_now(look))
        return false;
    bool found = look->found;
    const char *path = neighbour->mapping.path;
    neighbour->mapping = look->request.place.mapping;
    neighbour->mapping.path = path;
    destroy_look(&look->job);
    return found;
}
