/*
 * The one table of columns behind the screen, text, JSON, CSV, sorting and help. In order: the id,
 * the name, the user, CPU time, its system part, each of the frame's events, the metrics, the
 * other fields of model/field.h, and the command line.
 */
#pragma once

#include "table/column_list.h"

/* Overwrites `columns`. */
void columns_build(struct columns *columns, const struct frame *frame, const struct view *view);
/* The columns that the run's first frame will have. Release the result after freeing them. */
struct frame *columns_build_for_run(struct columns *columns, const struct run_info *run);
void columns_free(struct columns *columns);

/* The index for a name or title in any case, or -1 and a usage error. `error` may be NULL. */
int columns_find(const struct columns *columns, const char *name, struct error *error);
/* Whether one of the columns that every table has goes by this name. */
bool column_name_is_fixed(const char *name);
/* Checks -s before there is a frame. */
bool columns_check_sort(const struct run_info *run, const char *sort, struct error *error);

/* The fields that a view sorts by, filters by, or names in a metric. */
field_set view_fields(const struct view *view);

/* Empty for the id, the name and the user. Takes any row of the frame, a CPU's too. */
struct value columns_value(const struct columns *columns, size_t column, const struct row *row);
/* A value as that column shows it. */
struct units_text column_format_value(const struct column *column, struct value value, bool ascii);
/*
 * Appends a cell as people read it, safe and unpadded: "15526" or "×397"; "cc1 ← make" or
 * "server (3 threads)"; "83.0", "~24.1k" or "-".
 */
void columns_format(const struct columns *columns, size_t column, const struct table_row *row,
                    bool ascii, struct strbuf *out);
