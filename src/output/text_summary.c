#include "output/text_summary.h"

#include <math.h>

#include "model/rate.h"
#include "output/number.h"
#include "output/sheet.h"
#include "table/title.h"

struct summary {
    struct sheet sheet;
    const struct frame *frame;
    const struct spreads *spreads;
    bool plain;
    struct strbuf scratch;
};

static void add_with_unit(struct summary *summary, struct value value, struct units_text digits,
                          const char *unit)
{
    strbuf_clear(&summary->scratch);
    strbuf_puts(&summary->scratch, value_marked(value, number_styled(digits, summary->plain)).text);
    if (unit && value_is_known(value) && (value.number != 0 || !*value_mark(value.quality)))
        strbuf_printf(&summary->scratch, "%s%s", *unit == '%' ? "" : " ", unit);
    sheet_add(&summary->sheet, strbuf_text(&summary->scratch));
}

/* At least four digits, and all of the whole part. */
static void add_number(struct summary *summary, struct value value, const char *unit)
{
    double size = fabs(value.number);
    int decimals = size == 0 || size >= 1e4 ? 0 : size >= 100 ? 1 : size >= 10 ? 2 : 3;
    bool tiny = size > 0 && size < 0.001;
    add_with_unit(summary, value,
                  tiny ? units_compact(value.number) : units_grouped(value.number, decimals), unit);
}

static void add_extreme(struct summary *summary, const struct column *column, struct value value)
{
    strbuf_clear(&summary->scratch);
    strbuf_printf(
        &summary->scratch, "%s%s", column_format_value(column, value, summary->sheet.ascii).text,
        *column->unit == '%' && (value.number != 0 || !*value_mark(value.quality)) ? "%" : "");
    sheet_add(&summary->sheet, strbuf_text(&summary->scratch));
}

static void add_spread(struct summary *summary, const struct column *column)
{
    struct sheet *sheet = &summary->sheet;
    const struct spread *spread = spreads_find(summary->spreads, column);
    if (!spread) {
        for (int i = 0; i < 3; i++)
            sheet_add(sheet, "");
        return;
    }
    enum quality quality = spread->approximate ? QUALITY_ESTIMATED : QUALITY_EXACT;
    struct value least = {.number = spread->least, .quality = quality};
    struct value most = {.number = spread->most, .quality = quality};
    add_extreme(summary, column, least);
    add_extreme(summary, column, most);
    strbuf_clear(&summary->scratch);
    strbuf_printf(&summary->scratch, "%s%.1f%%", sheet->ascii ? "+-" : "±", spread_percent(spread));
    sheet_add(sheet, strbuf_text(&summary->scratch));
}

/* `event` may be NULL. */
static void add_remark(struct summary *summary, struct value value, const struct frame_event *event)
{
    struct strbuf *remark = &summary->scratch;
    strbuf_clear(remark);
    if (value.quality != QUALITY_EXACT)
        strbuf_puts(remark,
                    event || value_is_known(value) ? quality_word(value.quality) : value.why);
    if (event && value_is_known(value) && rate_coverage(event) < 1)
        strbuf_printf(remark, "%scoverage %.1f%%", remark->length ? ", " : "",
                      floor(1000 * rate_coverage(event)) / 10);
    if (event && value_is_known(value) && event->measured_ns < summary->frame->elapsed_ns)
        strbuf_printf(remark, "%smeasured for %s", remark->length ? ", " : "",
                      units_duration(event->measured_ns, summary->sheet.ascii).text);
    sheet_add(&summary->sheet, strbuf_text(remark));
}

static void add_time(struct summary *summary, const struct column *column, const char *name,
                     struct value total)
{
    struct value percent = column->get(column, summary->frame, &summary->frame->total);
    sheet_add(&summary->sheet, name);
    add_with_unit(summary, total, units_grouped(total.number / 1e6, 2), "ms");
    add_with_unit(summary, percent, units_grouped(percent.number, 1), "%");
    sheet_add(&summary->sheet, "");
    add_spread(summary, column);
    add_remark(summary, total, NULL);
}

static void add_event(struct summary *summary, const struct column *column)
{
    const struct frame *frame = summary->frame;
    size_t index = (size_t)column->event;
    const struct frame_event *event = &frame->events[index];
    struct value total = value_total(frame, &frame->total, index);
    sheet_add(&summary->sheet, event->name);
    if (event->scale == 1)
        add_with_unit(summary, total, units_grouped_count(frame->total.counts[index].value),
                      event->unit);
    else
        add_number(summary, total, event->unit);
    add_number(summary, value_rate(frame, &frame->total, index),
               title_is_energy(event->unit) ? "W" : NULL);
    add_number(summary, value_cpu_rate(frame, &frame->total, index), NULL);
    add_spread(summary, column);
    add_remark(summary, total, event);
}

/* A thread's counters, less the waits, which have a table of their own. */
static void add_field(struct summary *summary, const struct column *column)
{
    const struct frame *frame = summary->frame;
    const struct field *field = &field_table[column->field];
    struct value total = value_of_field(frame, &frame->total, column->field);
    if (!value_is_known(total) || field->kind != FIELD_COUNTER || field->owner != OWNER_THREAD ||
        fields_have(FIELDS_WAITS, column->field))
        return;
    if (field->unit == UNIT_NS) {
        add_time(summary, column, field->summary ? field->summary : field->column, total);
        return;
    }
    sheet_add(&summary->sheet, field->name);
    add_with_unit(summary, total, units_grouped(total.number, 0), NULL);
    add_number(summary, value_shown(frame, &frame->total, column->field), NULL);
    sheet_add(&summary->sheet, "");
    add_spread(summary, column);
    add_remark(summary, total, NULL);
}

static void add_metric(struct summary *summary, const struct column *column)
{
    struct value value = column->get(column, summary->frame, &summary->frame->total);
    sheet_add(&summary->sheet, column->name);
    add_number(summary, value, NULL);
    sheet_add(&summary->sheet, "");
    sheet_add(&summary->sheet, "");
    add_spread(summary, column);
    add_remark(summary, value, NULL);
}

void text_summary_write(struct strbuf *out, const struct columns *columns,
                        const struct spreads *spreads, const struct output_config *config)
{
    bool per_cpu_second = config->view.per_cpu_second;
    const struct frame *frame = columns->frame;
    struct summary summary = {.sheet.ascii = config->ascii,
                              .plain = config->plain_numbers,
                              .frame = frame,
                              .spreads = spreads};
    bool varied = spreads_find(spreads, &columns->list.items[COLUMN_CPU]) != NULL;
    const char *titles[] = {
        "EVENT",
        "TOTAL",
        "/s",
        "/cpu-s",
        !varied          ? ""
        : per_cpu_second ? "MIN/cpu-s"
                         : "MIN/s",
        !varied          ? ""
        : per_cpu_second ? "MAX/cpu-s"
                         : "MAX/s",
        !varied ? "" : "SPREAD",
        "",
    };
    for (size_t i = 0; i < ARRAY_COUNT(titles); i++)
        sheet_add_column(&summary.sheet,
                         i > 0 && i + 1 < ARRAY_COUNT(titles) ? TEXT_RIGHT : TEXT_LEFT, 0);
    for (size_t i = 0; i < ARRAY_COUNT(titles); i++)
        sheet_add(&summary.sheet, titles[i]);

    VEC_FOREACH (column, &columns->list) {
        if (column->kind == COLUMN_CPU)
            add_time(&summary, column, "CPU time", value_of_cell(frame->total.cpu_ns));
        else if (column->kind == COLUMN_FIELD)
            add_field(&summary, column);
        else if (column->kind == COLUMN_EVENT)
            add_event(&summary, column);
        else if (column->kind == COLUMN_METRIC)
            add_metric(&summary, column);
    }
    sheet_finish(&summary.sheet, out);
    strbuf_free(&summary.scratch);
}
