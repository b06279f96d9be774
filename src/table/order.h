/* The order of a table's rows. Private to table/. */
#pragma once

#include "table/table_rows.h"

/* Gives each row its place among equals: by CPU time, name and id. */
void order_rank_ties(struct table *table);
/* Sorts the rows by the table's sort column. Empty cells go last in either direction. */
void order_sort(struct table *table);
/* The same without moving them: place i is for row `from[i]`. */
void order_find(const struct table *table, uint32_t *from);
/* Moves row `from[i]` to place i, and spoils `from`. */
void order_apply(struct table *table, uint32_t *from);
