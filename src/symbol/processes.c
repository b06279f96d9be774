#include "symbol/processes.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "base/hash.h"
#include "base/mem.h"
#include "os/file.h"
#include "symbol/finder.h"
#include "symbol/jit.h"

#define FIRST_READ_PAUSE_NS (250 * NS_PER_MS)
#define LONGEST_READ_PAUSE_SHIFT 8

static void clear(struct mapped_process *process)
{
    space_free(&process->space);
    if (process->jit)
        jit_note_end(process->jit->jit);
    object_release(process->jit);
}

void processes_forget(struct processes *processes, pid_t pid)
{
    struct mapped_process *process = map_pointer(&processes->by_pid, (uint64_t)pid);
    if (!process)
        return;
    map_remove(&processes->by_pid, (uint64_t)pid);
    processes->last = NULL;
    clear(process);
    free(process);
}

void processes_free(struct processes *processes)
{
    MAP_FOREACH (entry, &processes->by_pid) {
        clear(entry->pointer);
        free(entry->pointer);
    }
    map_free(&processes->by_pid);
    processes->last = NULL;
}

static void restart(struct processes *processes, struct mapped_process *process, pid_t parent)
{
    clear(process);
    *process = (struct mapped_process){.pid = process->pid,
                                       .proc_id = process->pid,
                                       .parent = parent,
                                       .program = ++processes->programs,
                                       .losses_seen = processes->losses};
}

static struct mapped_process *find_or_add(struct processes *processes, pid_t pid)
{
    struct map_entry *entry = map_insert(&processes->by_pid, (uint64_t)pid, NULL);
    if (!entry->pointer) {
        struct mapped_process *process = mem_zeroed(1, sizeof *process);
        process->pid = pid;
        restart(processes, process, 0);
        entry->pointer = process;
    }
    return entry->pointer;
}

struct mapped_process *processes_get(struct processes *processes, pid_t pid)
{
    if (processes->last && processes->last->pid == pid)
        return processes->last;
    /* Only exits that went unseen can add up to this. The living are read from /proc again. */
    if (processes->by_pid.count >= PROCESSES_LIMIT)
        processes_free(processes);
    return processes->last = find_or_add(processes, pid);
}

void processes_fork(struct processes *processes, pid_t parent_pid, pid_t child_pid)
{
    if (parent_pid == child_pid)
        return;
    struct mapped_process *child = processes_get(processes, child_pid);
    const struct mapped_process *parent = find_or_add(processes, parent_pid);
    restart(processes, child, parent_pid);
    child->parent_program = parent->program;
    child->complete = parent->complete;
    child->losses_seen = parent->losses_seen;
    space_copy(&child->space, &parent->space);
}

void processes_exec(struct processes *processes, pid_t pid)
{
    struct mapped_process *process = processes_get(processes, pid);
    restart(processes, process, process->parent);
    process->complete = process->space.awaits_program = true;
}

static bool read_maps_of(const struct os *os, struct mapped_process *process, pid_t id,
                         bool replace)
{
    int fd = file_open(os, O_RDONLY, "%s/%d/maps", os->proc_root, id);
    if (fd < 0)
        return false;
    bool listed = space_read(&process->space, fd, replace);
    close(fd);
    if (listed)
        process->proc_id = id;
    return listed;
}

static void read_maps(struct processes *processes, struct mapped_process *process)
{
    const struct os *os = processes->objects->os;
    /* Samples come late, so /proc may show a later program: notes are better, unless lost. */
    bool replace = process->losses_seen != processes->losses;
    process->losses_seen = processes->losses;
    process->next_read_ns =
        os_now_ns(os, CLOCK_MONOTONIC) +
        (FIRST_READ_PAUSE_NS << u64_min(process->read_count++, LONGEST_READ_PAUSE_SHIFT));
    bool listed = read_maps_of(os, process, process->pid, replace);
    if (!listed && !process->complete) {
        /* Once the first thread has ended, only the others show the mappings. */
        pid_list threads = {0};
        file_list_ids(os, &threads, "%s/%d/task", os->proc_root, process->pid);
        if (threads.count > 1)
            listed = read_maps_of(os, process, threads.items[1], replace);
        vec_free(&threads);
    }
    process->complete |= listed;
}

void processes_take_maps(struct processes *processes, struct mapped_process *process,
                         const char *maps)
{
    bool replace = process->losses_seen != processes->losses;
    process->losses_seen = processes->losses;
    process->next_read_ns = os_now_ns(processes->objects->os, CLOCK_MONOTONIC) + NS_PER_S;
    process->complete |= space_parse(&process->space, maps, replace);
}

/* Broken call chains are full of wild addresses, so each read makes the next wait longer. */
static const struct region *find_by_reading(struct processes *processes,
                                            struct mapped_process *process, uint64_t address)
{
    if (process->pid <= 0 ||
        os_now_ns(processes->objects->os, CLOCK_MONOTONIC) < process->next_read_ns)
        return NULL;
    read_maps(processes, process);
    return space_find(&process->space, address);
}

/* By now a child may be gone or run another program; its parent shows what it inherited. */
static const struct region *find_inherited(struct processes *processes,
                                           struct mapped_process *child, uint64_t address)
{
    struct mapped_process *parent = map_pointer(&processes->by_pid, (uint64_t)child->parent);
    if (child->complete || !parent || parent->program != child->parent_program)
        return NULL;
    const struct region *region = space_find(&parent->space, address);
    if (!region && !parent->complete)
        region = find_by_reading(processes, parent, address);
    if (!region)
        return NULL;
    space_share(&child->space, region);
    return space_find(&child->space, address);
}

/* Runtimes map their code twice through a memfd, but a memfd can also hold a whole program. */
static bool is_generated(struct objects *objects, const struct binary_place *place)
{
    return mapping_is_anonymous(&place->mapping) ||
           (strncmp(place->mapping.path, "/memfd:", strlen("/memfd:")) == 0 &&
            !finder_is_elf(objects, place));
}

/* Servers copy their text to anonymous memory at the same address, to get huge pages. */
static bool restore_moved_text(struct processes *processes, struct mapped_process *process,
                               const struct region *region, uint64_t address)
{
    const struct origin *origin = region->origin, *file = origin->replaced;
    if (file && file->program && address - file->mapping.start < file->mapping.length) {
        struct region text = {u64_max(region->start, file->mapping.start),
                              u64_min(region->end, file->mapping.start + file->mapping.length),
                              origin->replaced};
        space_share(&process->space, &text);
        return true;
    }
    /* A library may have been unloaded unseen, which its other mappings tell. */
    struct mapped_process now = {0};
    if (file && !origin->next_file &&
        read_maps_of(processes->objects->os, &now, process->proc_id, true)) {
        const struct region *listed = space_find(&now.space, address);
        origin = listed ? listed->origin : origin;
    }
    struct binary_place place = {.pid = process->proc_id, .parent = process->parent};
    bool found = origin->next_file != NULL;
    if (found) {
        place.mapping = origin->next_file->mapping;
        found = finder_find_text(processes->objects, &place, origin->next_file_executable, address);
    }
    if (found)
        space_map(&process->space, &place.mapping);
    space_free(&now.space);
    return found;
}

static struct object *nameless(struct objects *objects, const char *name, const char *hint)
{
    struct object *object =
        objects_intern(objects, OBJECT_NAMELESS, hash_text(OBJECT_NAMELESS, name), name);
    object->hint = hint;
    return object;
}

static void identify(struct objects *objects, const struct mapped_process *process,
                     struct origin *origin)
{
    struct binary_place place = {origin->mapping, process->proc_id, process->parent};
    const char *path = origin->path;
    /* A 32-bit process, whose vdso lies low, has another one than we have. */
    bool like_ours = (origin->mapping.start > UINT32_MAX) == (UINTPTR_MAX > UINT32_MAX);
    if (is_generated(objects, &place))
        origin->generated = true;
    else if (strcmp(path, "[vdso]") == 0 && like_ours)
        origin->object = objects_intern(objects, OBJECT_VDSO, hash_text(OBJECT_VDSO, path), path);
    else if (path[0] != '/')
        origin->object = nameless(objects, path, "code from the kernel that has no symbols");
    else
        origin->object = finder_find(objects, &place);
    if (origin->object)
        object_retain(origin->object);
}

static struct object *jit_of(struct objects *objects, struct mapped_process *process)
{
    if (!process->jit) {
        uint64_t id = hash_mix(hash_mix(OBJECT_JIT, (uint64_t)process->pid), process->program);
        process->jit = object_retain(objects_intern(objects, OBJECT_JIT, id, "[jit]"));
        process->jit->jit = jit_create(objects->os, process->proc_id, objects->started_wall_ns);
    }
    return process->jit;
}

struct location processes_locate(struct processes *processes, struct mapped_process *process,
                                 uint64_t address)
{
    if (process->losses_seen != processes->losses)
        read_maps(processes, process);
    const struct region *region = space_find(&process->space, address);
    if (!region)
        region = find_inherited(processes, process, address);
    if (!region)
        region = find_by_reading(processes, process, address);
    if (!region)
        return (struct location){
            .object = nameless(processes->objects, "[unknown]",
                               "in no known mapping: a broken call chain (try --call-graph "
                               "dwarf), or a process that ended unseen")};

    struct origin *origin = region->origin;
    if (!origin->object && !origin->generated) {
        if ((origin->replaced || origin->next_file) &&
            restore_moved_text(processes, process, region, address))
            origin = space_find(&process->space, address)->origin;
        if (!origin->object)
            identify(processes->objects, process, origin);
    }
    if (origin->object && origin->object->found) {
        object_release(origin->object);
        origin->object = object_retain(origin->object->found);
    }
    if (!origin->object)
        return (struct location){jit_of(processes->objects, process), address, origin};
    /* Records give the vdso an offset that means nothing. */
    uint64_t base = origin->object->kind == OBJECT_VDSO ? 0 : origin->mapping.file_offset;
    return (struct location){origin->object, address - origin->mapping.start + base, origin};
}
