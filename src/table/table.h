/*
 * A frame seen through a view: its tasks grouped, filtered and sorted. A pure function of the two.
 * For CPU time and each counted event, rows + others + idle + unattributed = total.
 */
#pragma once

#include "table/table_rows.h"

/* Overwrites `table`. */
void table_build(struct table *table, const struct frame *frame, const struct view *view);
/* Takes a new `sort` and `reverse` from the view. Rows that its `top` left out stay out. */
void table_sort(struct table *table, const struct view *view);
/* The same for a flat table, but cheaper: the rows stay, and `order` gets each one's index. */
void table_rank(struct table *table, const struct view *view, uint32_t *order);
/* Accepts a table of all zeroes. */
void table_free(struct table *table);

/* Whether tasks that did nothing get rows: when asked for, and in an order that a sleeper may lead.
 */
bool table_lists_idle(const struct view *view);
