#include "output/grid.h"

#include <string.h>

void grid_add_column(struct grid *grid, enum text_align align, size_t least_width)
{
    vec_push(&grid->columns, (struct grid_column){align, least_width});
}

void grid_add(struct grid *grid, const char *text)
{
    struct grid_column *column = &grid->columns.items[grid->cell_count++ % grid->columns.count];
    column->width = u64_max(column->width, text_width(text, grid->ascii));
    strbuf_append(&grid->cells, text, strlen(text) + 1);
}

void grid_finish(struct grid *grid, struct strbuf *out)
{
    const char *cell = grid->cells.bytes;
    for (size_t done = 0; done < grid->cell_count; done += grid->columns.count) {
        size_t line_end = out->length;
        VEC_FOREACH (column, &grid->columns) {
            strbuf_puts(out, "  ");
            bool last = column == grid->columns.items + grid->columns.count - 1;
            if (last && column->align == TEXT_LEFT)
                text_append_safe(out, cell, grid->ascii);
            else
                text_append_fitted(out, cell, column->width, column->align, grid->ascii);
            line_end = *cell ? out->length : line_end;
            cell += strlen(cell) + 1;
        }
        strbuf_set_length(out, line_end);
        strbuf_putc(out, '\n');
    }
    vec_free(&grid->columns);
    strbuf_free(&grid->cells);
}
