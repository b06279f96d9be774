/* Gets the names of objects: opens their files, has the worker read them, and takes the result. */
#pragma once

#include "symbol/objects.h"

/* Whether the object can name addresses now. If not, the worker's descriptor will turn readable. */
bool loader_prepare(struct objects *objects, struct object *object);
/* Takes a descriptor of the object's file, and loads from it if need be. */
void loader_offer(struct objects *objects, struct object *object, int fd);
/* A descriptor of the file of a binary or the vdso, or -errno. */
int loader_open(const struct objects *objects, const struct object *object);
void loader_describe(const struct objects *objects, const struct object *object,
                     struct debug_search *search);
