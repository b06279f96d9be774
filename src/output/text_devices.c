#include "output/text_devices.h"

#include "model/keyed_rows.h"
#include "output/number.h"
#include "output/sheet.h"
#include "table/column.h"
#include "table/field_column.h"

enum {
    NAME_WIDTH = 15,
};

field_set text_devices_troubles(void)
{
    return FIELDS(FIELD_MACHINE_TCP_RETRANSMITS, FIELD_MACHINE_LISTEN_OVERFLOWS,
                  FIELD_SWAP_IN_BYTES, FIELD_SWAP_OUT_BYTES, FIELD_OOM_KILLS);
}

static bool did_anything(const struct columns *columns, const struct row *row)
{
    for (size_t i = 0; i < columns->list.count; i++)
        if (columns_value(columns, i, row).number != 0)
            return true;
    return false;
}

static void add_heading(struct sheet *sheet, const struct columns *columns, enum row_kind_id kind)
{
    struct strbuf title = {0};
    text_append_upper(&title, row_kind_table[kind].word);
    sheet_add_column(sheet, TEXT_LEFT, NAME_WIDTH);
    sheet_add(sheet, strbuf_text(&title));
    strbuf_free(&title);
    VEC_FOREACH (column, &columns->list) {
        sheet_add_column(sheet, TEXT_RIGHT, column->width);
        sheet_add(sheet, column->title);
    }
}

static void write_kind(const struct writer_context *context, const struct frame *frame,
                       enum row_kind_id kind)
{
    const struct output_config *config = context->config;
    struct sheet sheet = {.ascii = config->ascii, .line_width = config->line_width, .required = 3};
    struct strbuf name = {0};
    struct columns columns;
    field_columns_of_kind(&columns, frame, kind, &config->view);
    VEC_FOREACH (row, &frame->keyed[kind]) {
        if (!did_anything(&columns, &row->row))
            continue;
        if (!sheet.cell_count)
            add_heading(&sheet, &columns, kind);
        strbuf_clear(&name);
        key_append_text(&name, &row_kind_table[kind].key, row->key);
        sheet_add(&sheet, strbuf_text(&name));
        VEC_FOREACH (column, &columns.list)
            sheet_add(&sheet, column_format_value(column, column->get(column, frame, &row->row),
                                                  config->ascii)
                                  .text);
    }
    if (sheet.cell_count) {
        strbuf_putc(context->text, '\n');
        sheet_finish(&sheet, context->text);
    }
    columns_free(&columns);
    strbuf_free(&name);
}

static void write_troubles(const struct writer_context *context, const struct frame *frame)
{
    size_t said = 0;
    FIELD_FOREACH (id, text_devices_troubles()) {
        struct cell cell = frame_get_machine(frame, id);
        if (cell.value)
            strbuf_printf(
                context->text, "%s%s %s%s", said++ ? "; " : "\n  machine: ", field_table[id].name,
                value_mark(cell.quality),
                number_styled(units_grouped_count(cell.value), context->config->plain_numbers)
                    .text);
    }
    if (said)
        strbuf_putc(context->text, '\n');
}

void text_write_devices(const struct writer_context *context, const struct frame *frame)
{
    for (enum row_kind_id kind = 0; row_kind_exists(kind); kind++)
        if (row_kind_has_columns(kind))
            write_kind(context, frame, kind);
    write_troubles(context, frame);
}
