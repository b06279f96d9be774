/*
 * The cache of objects, keyed by what they are and never by path or address. An object stays valid
 * until the next objects_trim, and beyond that while it is retained.
 */
#pragma once

#include "symbol/object.h"
#include "symbol/worker.h"

/* For all that is loaded about binaries that no process maps any more, unless a target was chosen.
 */
#define OBJECTS_ENDED_BYTES_LIMIT ((size_t)8 << 20)

struct objects {
    const struct os *os;
    struct symbols_config config;
    bool large_debug_data; /* is allowed */
    struct worker *worker;
    struct map by_id;
    struct map by_inode;    /* to the id of the version last seen there */
    struct map being_found; /* placeholders, by their file */
    uint64_t placeholders;  /* how many there have been */
    size_t open_jobs;       /* those that were given a descriptor */
    size_t debug_bytes;     /* the sum over all objects */
    uint64_t now_ns;        /* as of the last objects_trim */
    uint64_t trimmed_ns;
    uint64_t started_ns, started_wall_ns;
    uint64_t naming_serial;         /* that of the latest profile */
    VEC(struct object *) generated; /* retained: those that may yet get late names */
    size_t unnamed_count;           /* their addresses that wait for one */
};

void objects_init(struct objects *objects, const struct os *os,
                  const struct symbols_config *config);
void objects_free(struct objects *objects);

/* The object of that id, added if there is none. */
struct object *objects_intern(struct objects *objects, enum object_kind kind, uint64_t id,
                              const char *name);
/* Notes a process through which the object's file can be found again. */
void objects_note_use(struct objects *objects, struct object *object,
                      const struct binary_place *place);
/* For a job that needs the object's own file. */
void objects_request(const struct objects *objects, const struct object *object,
                     struct binary_request *request);
/* The most debug data that is read for one binary, and that is kept for all of them together. */
uint64_t objects_debug_limit(const struct objects *objects);
/* Whether to look its inlined functions up: not while its debug data is known to find no room. */
bool objects_admit_inlines(struct objects *objects, struct object *object);
/* Takes the table back from a job. Its debug data stays only if it fits beside the others'. */
void objects_keep_inlines(struct objects *objects, struct object *object,
                          struct inline_table *table);
/* Drops what has not been used for a while, once there is too much. Cheap when called often. */
void objects_trim(struct objects *objects);
