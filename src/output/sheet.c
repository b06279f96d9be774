#include "output/sheet.h"

#include <string.h>

#include "table/command_line.h"

enum {
    GAP = 2,
    LEAST_TEXT_WIDTH = 8,
};

void sheet_add_column(struct sheet *sheet, enum text_align align, size_t least_width)
{
    vec_push(&sheet->columns, (struct sheet_column){.align = align, .width = least_width});
}

void sheet_add(struct sheet *sheet, const char *text)
{
    struct sheet_column *column = &sheet->columns.items[sheet->cell_count++ % sheet->columns.count];
    column->width = u64_max(column->width, text_width(text, sheet->ascii));
    strbuf_append(&sheet->cells, text, strlen(text) + 1);
}

/* How many columns to write. A last one of text is narrowed to what is left. */
static size_t fit_columns(struct sheet *sheet)
{
    size_t count = 0, left = sheet->line_width;
    VEC_FOREACH (column, &sheet->columns) {
        left = u64_excess(left, GAP);
        if (sheet->line_width && count >= sheet->required && column->width > left) {
            if (column->align != TEXT_LEFT || left < LEAST_TEXT_WIDTH)
                break;
            column->width = left;
        }
        left = u64_excess(left, column->width);
        count++;
    }
    return count;
}

void sheet_finish(struct sheet *sheet, struct strbuf *out)
{
    size_t shown = fit_columns(sheet);
    const char *cell = sheet->cells.bytes;
    for (size_t done = 0; done < sheet->cell_count; done += sheet->columns.count) {
        size_t line_end = out->length;
        VEC_FOREACH (column, &sheet->columns) {
            size_t place = (size_t)(column - sheet->columns.items);
            strbuf_puts(out, "  ");
            if (place + 1 == shown && column->commands)
                command_line_fit(out, cell, cell, column->width, sheet->ascii);
            else if (place + 1 == shown && column->align == TEXT_LEFT)
                text_append_clipped(out, cell, column->width, sheet->ascii);
            else if (place < shown)
                text_append_fitted(out, cell, column->width, column->align, sheet->ascii);
            line_end = *cell && place < shown ? out->length : line_end;
            cell += strlen(cell) + 1;
        }
        strbuf_set_length(out, line_end);
        strbuf_putc(out, '\n');
    }
    vec_free(&sheet->columns);
    strbuf_free(&sheet->cells);
}
