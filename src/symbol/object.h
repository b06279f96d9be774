/* Something that holds code, with whatever has been loaded about it. */
#pragma once

#include "symbol/binary.h"
#include "symbol/image.h"
#include "symbol/worker.h"

enum object_kind {
    OBJECT_BINARY,
    OBJECT_VDSO,
    OBJECT_KERNEL,
    OBJECT_MODULE, /* its names are in the kernel's image */
    OBJECT_JIT,
    OBJECT_NAMELESS,
    OBJECT_PLACEHOLDER, /* stands for a binary whose file is slow to be found */
};

enum object_state {
    OBJECT_UNLOADED,
    OBJECT_LOADING,
    OBJECT_LOADED,
    OBJECT_UNREACHABLE, /* its file could not be opened; that is tried again now and then */
};

struct object {
    uint64_t id;
    uint32_t profile_index; /* in the profile that it was last added to */
    enum object_kind kind;
    enum object_state state;
    enum job_kind job_kind; /* of the job that it is loading by */
    bool outdated;          /* it is to be checked or loaded again before more sites are named */
    size_t references;      /* from mappings, processes and jobs; without any it may be dropped */
    uint64_t used_ns;
    uint64_t tried_ns; /* when its file was last looked for */
    char *name;
    const char *hint; /* static */
    struct image image;

    /* Of a binary: where it was last seen, with a path of its own, and what was found there. */
    struct binary_place place;
    struct binary_version version; /* all zeroes if it never was found */
    uint64_t confirmed_wall_ns;    /* when the file was last seen to be that version */
    struct cfi *cfi;               /* NULL until a stack is unwound through it */
    bool awaits_cfi;
    struct inline_table *inlines; /* NULL until they are asked for, and while a job has it */
    bool awaits_inlines;
    size_t debug_bytes;     /* what `inlines` holds of debug data, also while a job has it */
    uint64_t debug_used_ns; /* when a profile last wanted its inlined functions */
    size_t refused_bytes;   /* of debug data that found no room; else 0 */

    struct object *found; /* of a placeholder: retained; NULL until then */
    struct jit *jit;      /* of generated code */
};

static inline struct object *object_retain(struct object *object)
{
    object->references++;
    return object;
}

/* Accepts NULL. */
static inline void object_release(struct object *object)
{
    if (object)
        object->references--;
}
