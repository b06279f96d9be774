/*
 * A cgroup whose limit binds one of a frame's tasks has a row among ROWS_OF_CGROUPS, keyed by its
 * path. A task's fields with UNIT_CGROUP hold the id of such a row, so equal values mean one limit.
 * Under cgroup v1 each controller has a tree of its own, and equal paths share a row.
 */
#pragma once

#include "model/frame.h"

#define CGROUP_ROW_LIMIT 1024

/* The same in every frame, and never 0. */
uint64_t cgroup_row_id(const char *path);
/* Adds the row if it is new. The result is valid until the next such row is added. */
struct row *frame_cgroup_row(struct frame *frame, const char *path);
/* The row that this field of `row` names, or NULL. Its `key.text` is the path, and untrusted. */
const struct keyed_row *row_cgroup(const struct frame *frame, const struct row *row,
                                   enum field_id link);
