#include "symbol/annotate.h"

#include "base/mem.h"
#include "symbol/listing.h"
#include "symbol/loader.h"
#include "symbol/state.h"

struct listing_job {
    struct job job;
    struct annotation *annotation; /* not for the worker */
    uint64_t object_id, start, end;
    struct binary_request request;
    struct listing listing;
};

static void run_listing(struct job *job)
{
    struct listing_job *work = (struct listing_job *)job;
    listing_build(&work->listing, binary_open(&work->request, NULL), &work->request.search,
                  work->start, work->end);
}

static void deliver_listing(struct job *job)
{
    struct listing_job *work = (struct listing_job *)job;
    struct annotation *annotation = work->annotation;
    annotation->working &= annotation->device != job->device;
    if (!annotation->ready && annotation->object_id == work->object_id &&
        annotation->start == work->start) {
        annotation->listing = work->listing;
        annotation->ready = true;
        work->listing = (struct listing){0};
    }
}

static void destroy_listing(struct job *job)
{
    struct listing_job *work = (struct listing_job *)job;
    listing_free(&work->listing);
    free(work);
}

static void submit(struct symbols *symbols, const struct object *object)
{
    struct annotation *annotation = &symbols->annotation;
    struct listing_job *work = mem_zeroed(1, sizeof *work);
    work->job = (struct job){run_listing, deliver_listing, destroy_listing, JOB_LISTINGS,
                             .device = mapping_device(&object->place.mapping)};
    work->annotation = annotation;
    work->object_id = object->id;
    work->start = annotation->start;
    work->end = annotation->end;
    objects_request(&symbols->objects, object, &work->request);
    work->request.search.debuginfod = symbols->objects.config.debuginfod;
    annotation->working = true;
    annotation->device = work->job.device;
    worker_submit(symbols->objects.worker, &work->job);
}

static const struct listing *refuse(struct annotation *annotation, const char *note)
{
    annotation->listing.note = note;
    annotation->ready = true;
    return &annotation->listing;
}

const struct listing *symbols_annotate(struct symbols *symbols, uint64_t object_id, uint64_t offset)
{
    struct annotation *annotation = &symbols->annotation;
    worker_collect(symbols->objects.worker);
    if (annotation->ready && annotation->object_id == object_id && offset >= annotation->start &&
        offset < annotation->end)
        return &annotation->listing;

    listing_free(&annotation->listing);
    *annotation = (struct annotation){object_id, offset, offset + 1, .working = annotation->working,
                                      .device = annotation->device};
    struct object *object = map_pointer(&symbols->objects.by_id, object_id);
    if (!object)
        return refuse(annotation, "its file has not been in use for too long");
    if (object->kind != OBJECT_BINARY && object->kind != OBJECT_VDSO)
        return refuse(annotation, "kernel code and generated code have no file to annotate");
    objects_note_use(&symbols->objects, object, NULL);
    if (!loader_prepare(&symbols->objects, object))
        return NULL;

    struct symbol symbol;
    uint64_t address;
    if (!segments_find_address(&object->image.segments, offset, &address) ||
        !symtab_find(&object->image.functions, address, &symbol))
        return refuse(annotation, object->hint);
    annotation->start = u64_excess(offset, address - symbol.start);
    annotation->end = u64_sum(annotation->start, symbol.size);
    bool stuck = annotation->working &&
                 worker_is_stuck(symbols->objects.worker, JOB_LISTINGS, annotation->device);
    if (stuck && annotation->device == mapping_device(&object->place.mapping))
        return refuse(annotation, "its file system does not answer");
    if (!annotation->working || stuck)
        submit(symbols, object);
    return NULL;
}
