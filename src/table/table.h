/*
 * A frame seen through a view: its tasks grouped, filtered and sorted. A pure function of the two.
 * For CPU time and each counted event, rows + others + idle + unattributed = total.
 */
#pragma once

#include "table/column.h"

/* Set in the key of every row that is shown. */
#define TABLE_KEY_CHOSEN UINT64_C(1)

struct table {
    const struct frame *frame; /* borrowed: it must outlive the table, as the view need not */
    struct columns columns;
    size_t sort_column;
    bool descending;
    bool tree;
    VEC(struct table_row) rows; /* in order; ties go by CPU time, name and id, so they hold still */
    struct table_row others;    /* its member_count is 0 when no active row is left out */
    struct table_row idle, unattributed, total;
    struct arena arena;
};

/* Overwrites `table`. */
void table_build(struct table *table, const struct frame *frame, const struct view *view);
/* Takes a new `sort` and `reverse` from the view. Rows that its `top` left out stay out. */
void table_sort(struct table *table, const struct view *view);
/* Accepts a table of all zeroes. */
void table_free(struct table *table);
