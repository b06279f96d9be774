#include "app/recap.h"

#include "output/sheet.h"
#include "table/table.h"

#define BUSIEST_COUNT 3
#define NAME_WIDTH 16
#define TARGET_WIDTH 50

static void add_line(struct sheet *sheet, const char *name, const char *total, struct value rate,
                     const char *unit)
{
    struct strbuf text = {0};
    if (value_is_known(rate))
        strbuf_printf(&text, "%s%s",
                      *unit == '%' && rate.number >= 999.5
                          ? value_marked(rate, units_grouped(rate.number, 0)).text
                          : value_compact(rate).text,
                      unit);
    sheet_add(sheet, name);
    sheet_add(sheet, total);
    sheet_add(sheet, strbuf_text(&text));
    strbuf_free(&text);
}

static struct units_text format_time(struct cell ns, bool ascii)
{
    return value_marked(value_of_cell(ns), units_duration(ns.value, ascii));
}

static void add_event(struct sheet *sheet, const struct frame *summary, size_t index)
{
    const struct frame_event *event = &summary->events[index];
    struct value total = value_total(summary, &summary->total, index);
    if (!value_is_known(total))
        return;
    struct strbuf text = {0};
    strbuf_puts(&text,
                value_marked(total, units_grouped(total.number, event->scale == 1 ? 0 : 2)).text);
    if (event->unit)
        strbuf_printf(&text, " %s", event->unit);
    add_line(sheet, event->name, text.bytes, value_rate(summary, &summary->total, index), "/s");
    strbuf_free(&text);
}

static void write_totals(struct strbuf *out, const struct table *table, bool ascii)
{
    const struct frame *summary = table->frame;
    struct sheet sheet = {.ascii = ascii};
    sheet_add_column(&sheet, TEXT_LEFT, 0);
    sheet_add_column(&sheet, TEXT_RIGHT, 0);
    sheet_add_column(&sheet, TEXT_RIGHT, 0);
    add_line(&sheet, "CPU time", format_time(summary->total.cpu_ns, ascii).text,
             value_percent(summary, summary->total.cpu_ns), "%");
    VEC_FOREACH (column, &table->columns.list) {
        if (column->kind == COLUMN_EVENT)
            add_event(&sheet, summary, (size_t)column->event);
        if (column->kind != COLUMN_METRIC)
            continue;
        struct value value = column->get(column, summary, &summary->total);
        if (value_is_known(value))
            add_line(&sheet, column->name, value_compact(value).text, value_none(""), "");
    }
    sheet_finish(&sheet, out);
}

static void write_busiest(struct strbuf *out, const struct table *table, bool ascii)
{
    if (table->rows.count < 2)
        return;
    strbuf_puts(out, "  most CPU time:");
    VEC_FOREACH (row, &table->rows) {
        strbuf_puts(out, row == table->rows.items ? " " : ", ");
        text_append_clipped(out, row->name, NAME_WIDTH, ascii);
        strbuf_printf(out, " %s", format_time(row->row.cpu_ns, ascii).text);
    }
    strbuf_putc(out, '\n');
}

void recap_write(struct strbuf *out, const struct run_info *run, const struct frame *summary,
                 bool ascii)
{
    struct view view = {
        .group_by = GROUP_BY_NAME,
        .top = BUSIEST_COUNT,
        .metrics = summary->metrics ? summary->metrics : run->metrics.items,
        .metric_count = summary->metrics ? summary->metric_count : run->metrics.count,
    };
    struct table table;
    table_build(&table, summary, &view);
    strbuf_printf(out, "ratetop measured %s of ", units_duration(summary->elapsed_ns, ascii).text);
    text_append_clipped(out, run->target, TARGET_WIDTH, ascii);
    strbuf_putc(out, '\n');
    write_totals(out, &table, ascii);
    write_busiest(out, &table, ascii);
    table_free(&table);
}
