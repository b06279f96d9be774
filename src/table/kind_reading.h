/* The names by which formulas read a kind of row, such as "disks.reads". */
#pragma once

#include "base/error.h"
#include "model/row_kind.h"

/* The kind that has the name at the start of `name`, before a dot; or ROW_KIND_LIMIT. */
enum row_kind_id kind_reading_find(const char *name);
/* A usage error for a name that is none of the kind's numbers. Returns false. */
bool kind_reading_refuse(const char *name, enum row_kind_id kind, struct error *error);
