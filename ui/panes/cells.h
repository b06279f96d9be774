/* Draws the heading and the rows of a grid. */
#pragma once

#include "ui/canvas.h"
#include "ui/panes/grid.h"
#include "ui/state/baseline.h"

void cells_draw_heading(const struct grid *grid, struct canvas *canvas, const struct table *table,
                        bool sorted);

struct row_style {
    const struct baseline *baseline; /* values are changes from it; or NULL */
    bool growing;                    /* its memory, steadily */
};

/* All but the chart. */
void cells_draw_row(struct grid *grid, struct canvas *canvas, const struct table *table,
                    const struct table_row *row, int y, struct row_style row_style);

/* How a value looks: what is not exact stands out, and zeroes recede. */
style cells_value_style(const struct column *column, struct value value);
