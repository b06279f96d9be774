/*
 * Names one process's generated code, from its jitdump and its perf map. Both grow, and may come
 * long after the code ran, so addresses that stay unnamed are remembered and tried again.
 */
#pragma once

#include "model/profile.h"
#include "symbol/jit_code.h"
#include "symbol/objects.h"
#include "symbol/space.h"

/* The moment of code whose time of running does not matter, or was not kept. */
#define JIT_ANY_MOMENT 1

/* At the first sample of an interval: looks for a jitdump among the process's mappings. */
void jit_note_use(struct objects *objects, struct object *object, const struct space *space,
                  pid_t pid, pid_t parent);
/* No more samples will come, so one more look at its files is the last. */
void jit_note_end(struct jit *jit);
/* For a site sampled at that monotonic time. */
uint32_t jit_moment(const struct objects *objects, const struct jit *jit, uint64_t time_ns);

/*
 * Whether the files have been read since the profile's naming began, or hang. If not, the worker's
 * descriptor will turn readable.
 */
bool jit_prepare(struct objects *objects, struct object *object, const struct profile *profile);
/* Only once that is true. */
void jit_name_site(struct objects *objects, struct object *object, struct profile *profile,
                   uint32_t index);
/* Gives the profile the names that earlier ones lacked, from all processes. False to wait. */
bool jit_add_late_names(struct objects *objects, struct profile *profile);
