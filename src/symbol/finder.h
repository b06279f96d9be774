/*
 * Tells which object a mapping shows. Its file is looked at on the worker, and waited for only as
 * long as a file system that answers takes.
 */
#pragma once

#include "symbol/objects.h"

/* Finds the file while its process is still there, and starts to load it. May be a placeholder. */
struct object *finder_find(struct objects *objects, const struct binary_place *place);
/* False also if the file is slow to come. */
bool finder_is_elf(struct objects *objects, const struct binary_place *place);
/*
 * Whether `address` lies where the file of `neighbour`, the next of its mappings, has its code. If
 * so, that code's mapping replaces `neighbour`'s, as it would be had nothing moved it.
 */
bool finder_find_text(struct objects *objects, struct binary_place *neighbour, bool executable,
                      uint64_t address);
