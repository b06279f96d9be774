/*
 * The cache of objects, keyed by what they are and never by path or address. An object stays valid
 * until the next objects_trim, and beyond that while it is retained.
 */
#pragma once

#include "symbol/object.h"
#include "symbol/worker.h"

struct objects {
    const struct os *os;
    struct symbols_config config;
    struct worker *worker;
    struct map by_id;
    struct map by_inode; /* to the id of the version last seen there */
    size_t open_jobs;    /* each holds a descriptor */
    uint64_t now_ns;     /* as of the last objects_trim */
    uint64_t trimmed_ns;
    uint64_t started_wall_ns;
};

void objects_init(struct objects *objects, const struct os *os,
                  const struct symbols_config *config);
void objects_free(struct objects *objects);

/* The object of that id, added if there is none. */
struct object *objects_intern(struct objects *objects, enum object_kind kind, uint64_t id,
                              const char *name);
/* Finds the file while its process may still be there, and starts to load it. */
struct object *objects_for_binary(struct objects *objects, const struct binary_place *place);
/* Notes a process through which the object's file can be found again. */
void objects_note_use(struct objects *objects, struct object *object,
                      const struct binary_place *place);
/* Drops what has not been used for a while, once there is too much. Cheap when called often. */
void objects_trim(struct objects *objects);
