#include "output/sheet.h"

#include <string.h>

void sheet_add_column(struct sheet *sheet, enum text_align align, size_t least_width)
{
    vec_push(&sheet->columns, (struct sheet_column){align, least_width});
}

void sheet_add(struct sheet *sheet, const char *text)
{
    struct sheet_column *column = &sheet->columns.items[sheet->cell_count++ % sheet->columns.count];
    column->width = u64_max(column->width, text_width(text, sheet->ascii));
    strbuf_append(&sheet->cells, text, strlen(text) + 1);
}

void sheet_finish(struct sheet *sheet, struct strbuf *out)
{
    const char *cell = sheet->cells.bytes;
    for (size_t done = 0; done < sheet->cell_count; done += sheet->columns.count) {
        size_t line_end = out->length;
        VEC_FOREACH (column, &sheet->columns) {
            strbuf_puts(out, "  ");
            bool last = column == sheet->columns.items + sheet->columns.count - 1;
            if (last && column->align == TEXT_LEFT)
                text_append_safe(out, cell, sheet->ascii);
            else
                text_append_fitted(out, cell, column->width, column->align, sheet->ascii);
            line_end = *cell ? out->length : line_end;
            cell += strlen(cell) + 1;
        }
        strbuf_set_length(out, line_end);
        strbuf_putc(out, '\n');
    }
    vec_free(&sheet->columns);
    strbuf_free(&sheet->cells);
}
