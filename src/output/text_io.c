#include "output/text_io.h"

#include <stdlib.h>

#include "output/number.h"
#include "output/sheet.h"
#include "table/io_entries.h"

enum {
    TASK_WIDTH = 16,
    WIDTH_BEFORE_NAME = 80, /* with counts in the billions */
    LEAST_NAME_WIDTH = 24,
};

struct line {
    const struct table_row *row;
    struct io_entry entry;
    size_t place;
};

static uint64_t bytes_of(const struct line *line)
{
    return u64_sum(line->entry.values[IO_READ_BYTES], line->entry.values[IO_WRITE_BYTES]);
}

static int most_bytes_first(const void *left, const void *right)
{
    const struct line *a = left, *b = right;
    return bytes_of(a) != bytes_of(b) ? ORDER(bytes_of(b), bytes_of(a)) : ORDER(a->place, b->place);
}

static void add_line(struct sheet *sheet, const struct output_config *config,
                     const struct frame *frame, const struct line *line)
{
    struct strbuf text = {0};
    if (line->row->pid)
        strbuf_printf(&text, "%d", line->row->tid ? line->row->tid : line->row->pid);
    sheet_add(sheet, strbuf_text(&text));
    strbuf_clear(&text);
    text_append_clipped(&text, line->row->name, TASK_WIDTH, config->ascii);
    sheet_add(sheet, strbuf_text(&text));
    struct value marked = value_of_field(frame, &line->row->row, FIELD_IO);
    for (int part = 0; part < IO_PARTS; part++) {
        uint64_t amount = line->entry.values[part];
        struct units_text digits =
            part == IO_NS ? units_duration(amount, config->ascii)
                          : number_styled(units_grouped_count(amount), config->plain_numbers);
        sheet_add(sheet, part < line->entry.part_count ? value_marked(marked, digits).text : "");
    }
    sheet_add(sheet, line->entry.kind);
    size_t room = u64_max(u64_excess(config->line_width, WIDTH_BEFORE_NAME), LEAST_NAME_WIDTH);
    strbuf_clear(&text);
    io_name_append_fitted(&text, line->entry.name, config->line_width ? room : SIZE_MAX,
                          config->ascii);
    sheet_add(sheet, strbuf_text(&text));
    strbuf_free(&text);
}

void text_write_io(const struct writer_context *context, const struct table *table, size_t limit)
{
    static const char *const titles[] = {"PID",   "TASK", "READ", "WRITTEN",
                                         "CALLS", "TIME", "KIND", "NAME"};
    VEC(struct line) lines = {0};
    VEC_FOREACH (row, &table->rows) {
        io_entry_list entries = io_entries_of(&row->row, IO_BY_BYTES);
        VEC_FOREACH (entry, &entries)
            vec_push(&lines, (struct line){row, *entry, lines.count});
        vec_free(&entries);
    }
    if (!lines.count)
        return;
    qsort(lines.items, lines.count, sizeof *lines.items, most_bytes_first);
    struct sheet sheet = {.ascii = context->config->ascii};
    for (size_t i = 0; i < ARRAY_COUNT(titles); i++) {
        sheet_add_column(&sheet, i == 1 || i >= 2 + IO_PARTS ? TEXT_LEFT : TEXT_RIGHT, 0);
        sheet_add(&sheet, titles[i]);
    }
    for (size_t i = 0; i < lines.count && i < limit; i++)
        add_line(&sheet, context->config, table->frame, &lines.items[i]);
    strbuf_puts(context->text, "\n  Bytes read and written\n");
    sheet_finish(&sheet, context->text);
    if (lines.count > limit)
        strbuf_printf(context->text, "  and %zu more\n", lines.count - limit);
    vec_free(&lines);
}
