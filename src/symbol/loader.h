/* Has the worker read what is needed of a binary or the kernel, and takes the result. */
#pragma once

#include "symbol/inline_table.h"
#include "symbol/objects.h"

/*
 * Whether there is nothing more to wait for: the object has its names, or its file system hangs.
 * If not, the worker's descriptor will turn readable.
 */
bool loader_prepare(struct objects *objects, struct object *object);
/* Loads from a descriptor of the object's file if need be. True if it took the descriptor. */
bool loader_offer(struct objects *objects, struct object *object, int fd);
/* The unwind rules of a binary or the vdso, or NULL while they are slow to come. */
struct cfi *loader_unwind_rules(struct objects *objects, struct object *object);
/* Looks up the functions inlined at these offsets, and takes the list. None may be awaited yet. */
void loader_find_inlines(struct objects *objects, struct object *object, offset_list *offsets);
