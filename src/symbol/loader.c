#include "symbol/loader.h"

#include <errno.h>
#include <fcntl.h>
#include <malloc.h>
#include <stdio.h>
#include <unistd.h>

#include "base/mem.h"
#include "os/file.h"
#include "symbol/kallsyms.h"

#define RETRY_NS (2 * NS_PER_S)
#define OPEN_JOB_LIMIT 16
#define JIT_INLINE_BYTES ((uint64_t)128 << 10)
#define LARGE_IMAGE_BYTES ((size_t)64 << 10)

struct load {
    struct job job;
    struct objects *objects; /* like `object`, not for the worker */
    struct object *object;
    int fd;
    struct debug_search search;
    struct image image;
    struct jit_map jit_map;
};

/* What reading a large table took is many times what stays, and malloc would keep it. */
static void return_memory(const struct image *image)
{
#ifdef __GLIBC__
    if (image_bytes(image) > LARGE_IMAGE_BYTES)
        malloc_trim(0);
#else
    (void)image;
#endif
}

static void run_binary(struct job *job)
{
    struct load *load = (struct load *)job;
    image_load(&load->image, load->fd, &load->search);
    load->fd = -1;
    return_memory(&load->image);
}

static void run_kernel(struct job *job)
{
    struct load *load = (struct load *)job;
    kallsyms_load(&load->image, load->fd);
    load->fd = -1;
    return_memory(&load->image);
}

static void run_jit(struct job *job)
{
    struct load *load = (struct load *)job;
    jit_map_read(&load->jit_map, load->fd);
}

static void destroy_load(struct job *job)
{
    struct load *load = (struct load *)job;
    if (load->fd >= 0)
        close(load->fd);
    image_free(&load->image);
    jit_map_free(&load->jit_map);
    free(load);
}

static void submit(struct objects *objects, struct object *object, int fd, enum lane lane);

static void deliver_load(struct job *job)
{
    struct load *load = (struct load *)job;
    struct object *object = load->object;
    load->objects->open_jobs -= !load->search.debuginfod;
    if (load->image.stripped && load->objects->config.debuginfod && !load->search.debuginfod) {
        int fd = loader_open(load->objects, object);
        if (fd >= 0) {
            submit(load->objects, object, fd, LANE_NETWORK);
            return;
        }
    }
    image_free(&object->image);
    object->image = load->image;
    object->jit_map = load->jit_map;
    load->image = (struct image){0};
    load->jit_map = (struct jit_map){0};
    object->state = OBJECT_LOADED;
    object->used_ns = load->objects->now_ns;
    if (object->kind == OBJECT_VDSO)
        object->hint = "the vdso names only its entry points";
    else if (object->kind != OBJECT_JIT)
        object->hint = object->image.hint;
}

void loader_describe(const struct objects *objects, const struct object *object,
                     struct debug_search *search)
{
    const char *path = object->place.mapping.path;
    snprintf(search->root, sizeof search->root, "%s/%d/root", objects->os->proc_root,
             object->place.pid);
    snprintf(search->path, sizeof search->path, "%s", path ? path : "");
    search->debuginfod = objects->config.debuginfod;
}

static void submit(struct objects *objects, struct object *object, int fd, enum lane lane)
{
    struct load *load = mem_zeroed(1, sizeof *load);
    load->job = (struct job){.deliver = deliver_load, .destroy = destroy_load};
    load->job.run = object->kind == OBJECT_KERNEL ? run_kernel
                    : object->kind == OBJECT_JIT  ? run_jit
                                                  : run_binary;
    load->objects = objects;
    load->object = object;
    load->fd = fd;
    load->jit_map = object->jit_map;
    object->jit_map = (struct jit_map){0};
    loader_describe(objects, object, &load->search);
    /* Downloads wait in a lane of their own, and take no place from local files. */
    load->search.debuginfod = lane == LANE_NETWORK;
    objects->open_jobs += lane != LANE_NETWORK;
    object->state = OBJECT_LOADING;
    worker_submit(objects->worker, lane, &load->job);
}

void loader_offer(struct objects *objects, struct object *object, int fd)
{
    bool wanted = object->state == OBJECT_UNLOADED || object->state == OBJECT_UNREACHABLE;
    if (wanted && object->kind != OBJECT_NAMELESS && objects->open_jobs < OPEN_JOB_LIMIT)
        submit(objects, object, fd, LANE_BINARIES);
    else
        close(fd);
}

int loader_open(const struct objects *objects, const struct object *object)
{
    if (object->kind == OBJECT_VDSO)
        return binary_open_vdso();
    struct binary_version version;
    int fd = binary_open(objects->os, &object->place, &version);
    /* A file that was out of reach at first is taken only if it is older than this run. */
    if (fd >= 0 && (object->version.id ? version.id != object->version.id
                                       : version.written_ns > objects->started_wall_ns)) {
        close(fd);
        return -ENOENT;
    }
    return fd;
}

static void start_file(struct objects *objects, struct object *object)
{
    const struct os *os = objects->os;
    bool kernel = object->kind == OBJECT_KERNEL;
    int fd = kernel ? file_open(os, O_RDONLY, "%s/kallsyms", os->proc_root)
                    : loader_open(objects, object);
    object->tried_ns = objects->now_ns;
    object->outdated = false;
    if (fd >= 0) {
        submit(objects, object, fd, kernel ? LANE_KERNEL : LANE_BINARIES);
        return;
    }
    image_free(&object->image);
    object->state = OBJECT_UNREACHABLE;
    object->hint = fd == -EMFILE   ? "out of file descriptors: raise ulimit -n"
                   : kernel        ? "/proc/kallsyms cannot be read"
                   : fd == -EACCES ? "no permission to read the file: run as its owner or as root"
                                   : "the file was deleted or replaced; root can still read it "
                                     "while the process runs";
}

static void refresh_jit(struct objects *objects, struct object *object)
{
    struct stat status;
    int fd = jit_file_open(&object->jit_file, objects->os, &status, &object->hint);
    object->outdated = false;
    object->state = OBJECT_LOADED;
    if (fd < 0)
        return;
    /* A little is read at once, or a map that grows all the time would never be ready. */
    uint64_t unread = jit_map_check(&object->jit_map, fd, (uint64_t)status.st_size);
    if (unread > JIT_INLINE_BYTES) {
        submit(objects, object, fd, LANE_BINARIES);
        return;
    }
    if (unread)
        jit_map_read(&object->jit_map, fd);
    close(fd);
}

bool loader_prepare(struct objects *objects, struct object *object)
{
    if (object->kind == OBJECT_NAMELESS)
        return true;
    if (object->state == OBJECT_LOADING)
        return false;
    bool retry =
        object->state == OBJECT_UNREACHABLE && objects->now_ns - object->tried_ns > RETRY_NS;
    if (object->state != OBJECT_UNLOADED && !object->outdated && !retry)
        return true;
    if (objects->open_jobs >= OPEN_JOB_LIMIT)
        return false;
    if (object->kind == OBJECT_JIT)
        refresh_jit(objects, object);
    else
        start_file(objects, object);
    return object->state != OBJECT_LOADING;
}
