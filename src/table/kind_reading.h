/* Readings of the rows of a kind, such as disks: of one row by its name, or of all together. */
#pragma once

#include "base/error.h"
#include "table/reading.h"

/* The kind that has the name at the start of `name`, before a dot; or ROW_KIND_LIMIT. */
enum row_kind_id kind_reading_find(const char *name);
/* A usage error for a name that is none of the kind's numbers. Returns false. */
bool kind_reading_refuse(const char *name, enum row_kind_id kind, struct error *error);

/*
 * For a field with OWNER_ROW: the row that reading.row_name names, or else the sum of the kind's
 * rows that are not stacked. Of a percentage, that is the largest.
 */
struct value kind_reading_value(struct reading reading, const struct frame *frame);
