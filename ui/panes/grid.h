/* A table's columns fitted to a width, for the tasks and for the CPUs. */
#pragma once

#include "table/table.h"
#include "ui/canvas.h"

struct grid_slot {
    size_t column;
    int x, width; /* the cell after it is for the sort arrow */
};

/* All zeroes is an empty one. */
struct grid {
    VEC(struct grid_slot) slots;
    int spark_width; /* at the right end; may be 0 */
    bool more_left, more_right;
    bool
        had_system_time; /* in any frame so far: resting tasks have none, and it must not flicker */
    struct rect heading;
    struct strbuf text; /* scratch */
};

/* Whether nothing in it could be measured. It then has a place only as the sort column. */
bool grid_column_is_empty(const struct grid *grid, const struct table *table, size_t index);
/*
 * The name and the sort column always get a place; the others as they fit, after `*shift` of them,
 * which this bounds. Without `tasks` there is no id and no user.
 */
void grid_fit(struct grid *grid, const struct table *table, struct rect heading, int *shift,
              bool tasks);
void grid_draw_heading(const struct grid *grid, struct canvas *canvas, const struct table *table,
                       bool sorted, uint64_t interval_ns);
/* Returns the room for the row's sparkline. */
struct rect grid_draw_row(struct grid *grid, struct canvas *canvas, const struct table *table,
                          const struct table_row *row, int y);
/* Up to the sparklines, whose colours a highlight would hide. */
int grid_text_width(const struct grid *grid);
/* The column whose heading is there, or -1. */
int grid_column_at(const struct grid *grid, int x, int y);
void grid_free(struct grid *grid);

/* How a value looks: what is not exact stands out, and zeroes recede. */
style grid_value_style(const struct column *column, struct value value);
