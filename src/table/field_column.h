/* The columns that come from the declarations of fields. Private to table/. */
#pragma once

#include "table/column_list.h"

/* System time, which stands among the fixed columns. */
struct column field_column_of(struct columns *columns, enum field_id id, const struct view *view);
/* Appends those of `fields`; a histogram has one for each percentile. */
void field_columns_add(struct columns *columns, field_set fields, const struct view *view);
struct units_text field_column_format(const struct column *column, struct value value);
/* Overwrites `columns` with those of a kind of row, less its key. */
void field_columns_of_kind(struct columns *columns, const struct frame *frame,
                           enum row_kind_id kind, const struct view *view);
