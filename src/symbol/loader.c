#include "symbol/loader.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "base/mem.h"
#include "os/file.h"
#include "symbol/cfi.h"
#include "symbol/kallsyms.h"

#define RETRY_NS (2 * NS_PER_S)
#define OPEN_JOB_LIMIT 16
#define LARGE_IMAGE_BYTES ((size_t)64 << 10)

struct load {
    struct job job;
    struct objects *objects; /* like `object`, not for the worker */
    struct object *object;
    struct binary_request request;
    int fd;       /* negative: the job opens the file itself */
    bool offered; /* it counts among the open jobs */
    int failure;  /* -errno */
    struct image image;
    struct cfi *cfi;
    struct inline_table *inlines;
    offset_list offsets;
};

static void destroy_load(struct job *job)
{
    struct load *load = (struct load *)job;
    if (load->fd >= 0)
        close(load->fd);
    image_free(&load->image);
    cfi_destroy(load->cfi);
    inline_table_destroy(load->inlines);
    vec_free(&load->offsets);
    free(load);
}

static struct load *load_create(struct objects *objects, struct object *object, struct job job)
{
    struct load *load = mem_zeroed(1, sizeof *load);
    load->job = job;
    load->job.destroy = destroy_load;
    load->job.device = mapping_device(&object->place.mapping);
    load->objects = objects;
    load->object = object;
    load->fd = -1;
    objects_request(objects, object, &load->request);
    return load;
}

/* What reading a large table took is many times what stays, and malloc would keep it. */
static void return_memory(const struct image *image)
{
    if (image_bytes(image) > LARGE_IMAGE_BYTES)
        mem_return_unused();
}

static void run_names(struct job *job)
{
    struct load *load = (struct load *)job;
    int fd = load->fd >= 0 ? load->fd : binary_open(&load->request, NULL);
    load->fd = -1;
    if (fd < 0)
        load->failure = fd;
    else if (job->kind == JOB_KERNEL)
        kallsyms_load(&load->image, fd);
    else
        image_load(&load->image, fd, &load->request.search);
    return_memory(&load->image);
}

static void set_unreachable(struct object *object, int failure)
{
    image_free(&object->image);
    object->state = OBJECT_UNREACHABLE;
    object->hint = failure == -EMFILE              ? "out of file descriptors: raise ulimit -n"
                   : object->kind == OBJECT_KERNEL ? "/proc/kallsyms cannot be read"
                   : failure == -EACCES
                       ? "no permission to read the file: run as its owner or as root"
                       : "the file was deleted or replaced; root can still read it "
                         "while the process runs";
}

static void submit_names(struct objects *objects, struct object *object, int fd,
                         enum job_kind kind);

static void deliver_names(struct job *job)
{
    struct load *load = (struct load *)job;
    struct object *object = load->object;
    load->objects->open_jobs -= load->offered;
    object->state = OBJECT_LOADED;
    object->used_ns = load->objects->now_ns;
    if (load->failure) {
        if (job->kind != JOB_NETWORK)
            set_unreachable(object, load->failure);
        return;
    }
    image_free(&object->image);
    object->image = load->image;
    load->image = (struct image){0};
    object->hint =
        object->kind == OBJECT_VDSO ? "the vdso names only its entry points" : object->image.hint;
    /* Downloads wait in a queue of their own, and take no place from local files. */
    if (object->image.stripped && load->objects->config.debuginfod && job->kind != JOB_NETWORK)
        submit_names(load->objects, object, -1, JOB_NETWORK);
}

static void submit_names(struct objects *objects, struct object *object, int fd, enum job_kind kind)
{
    struct load *load =
        load_create(objects, object, (struct job){run_names, deliver_names, .kind = kind});
    load->fd = fd;
    load->offered = fd >= 0;
    load->request.search.debuginfod = kind == JOB_NETWORK;
    objects->open_jobs += load->offered;
    object->state = OBJECT_LOADING;
    object->job_kind = kind;
    worker_submit(objects->worker, &load->job);
}

bool loader_offer(struct objects *objects, struct object *object, int fd)
{
    if ((object->state != OBJECT_UNLOADED && object->state != OBJECT_UNREACHABLE) ||
        objects->open_jobs >= OPEN_JOB_LIMIT)
        return false;
    submit_names(objects, object, fd, JOB_BINARIES);
    return true;
}

static void start_names(struct objects *objects, struct object *object)
{
    object->tried_ns = objects->now_ns;
    object->outdated = false;
    if (object->kind != OBJECT_KERNEL) {
        submit_names(objects, object, -1, JOB_BINARIES);
        return;
    }
    int fd = file_open(objects->os, O_RDONLY, "%s/kallsyms", objects->os->proc_root);
    if (fd >= 0)
        submit_names(objects, object, fd, JOB_KERNEL);
    else
        set_unreachable(object, fd);
}

bool loader_prepare(struct objects *objects, struct object *object)
{
    if (object->kind == OBJECT_NAMELESS)
        return true;
    bool retry =
        object->state == OBJECT_UNREACHABLE && objects->now_ns - object->tried_ns > RETRY_NS;
    if (object->state != OBJECT_LOADING &&
        (object->state == OBJECT_UNLOADED || object->outdated || retry))
        start_names(objects, object);
    if (object->state != OBJECT_LOADING)
        return true;
    /* A download has its own time limit. */
    if (object->job_kind == JOB_NETWORK ||
        !worker_is_stuck(objects->worker, object->job_kind, mapping_device(&object->place.mapping)))
        return false;
    object->hint = "its file system does not answer";
    return true;
}

static void run_rules(struct job *job)
{
    struct load *load = (struct load *)job;
    load->cfi = cfi_create(binary_open(&load->request, NULL));
}

static void deliver_rules(struct job *job)
{
    struct load *load = (struct load *)job;
    load->object->awaits_cfi = false;
    load->object->cfi = load->cfi;
    load->cfi = NULL;
}

/* A sample's stack cannot be kept until later, so this is worth a short wait. */
struct cfi *loader_unwind_rules(struct objects *objects, struct object *object)
{
    if (object->cfi || object->awaits_cfi)
        return object->cfi;
    struct load *load = load_create(
        objects, object, (struct job){run_rules, deliver_rules, .kind = JOB_UNWIND_RULES});
    object->awaits_cfi = true;
    if (worker_try_now(objects->worker, &load->job, NS_PER_S / 2)) {
        deliver_rules(&load->job);
        destroy_load(&load->job);
    }
    return object->cfi;
}

static void run_inlines(struct job *job)
{
    struct load *load = (struct load *)job;
    if (inline_table_needs_file(load->inlines))
        inline_table_open(load->inlines, binary_open(&load->request, NULL), &load->request.search);
    inline_table_resolve(load->inlines, &load->offsets);
}

static void deliver_inlines(struct job *job)
{
    struct load *load = (struct load *)job;
    load->object->awaits_inlines = false;
    objects_keep_inlines(load->objects, load->object, load->inlines);
    load->inlines = NULL;
}

void loader_find_inlines(struct objects *objects, struct object *object, offset_list *offsets)
{
    struct load *load = load_create(
        objects, object, (struct job){run_inlines, deliver_inlines, .kind = JOB_INLINES});
    load->request.search.debuginfod = objects->config.debuginfod;
    load->inlines =
        object->inlines ? object->inlines : inline_table_create(objects_debug_limit(objects));
    load->offsets = *offsets;
    *offsets = (offset_list){0};
    object->inlines = NULL;
    object->awaits_inlines = true;
    worker_submit(objects->worker, &load->job);
}
