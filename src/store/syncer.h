/*
 * Gets what was written onto the disk within a few seconds, on a thread of its own: on a busy disk
 * a sync takes long, and frames that waited for it would be lost to a kill.
 */
#pragma once

#include "base/common.h"

struct syncer;

/* NULL if there is no thread to be had. */
struct syncer *syncer_create(void);
/* Syncs what is left first. Accepts NULL. Returns as syncer_add does. */
int syncer_destroy(struct syncer *syncer);

/*
 * Call it after each change to the file. `key` tells the file from others. Returns 0, or the errno
 * of a sync that has failed since the last call.
 */
int syncer_add(struct syncer *syncer, int fd, uint64_t key);
