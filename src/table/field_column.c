#include "table/field_column.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

static struct value get_reading(const struct column *column, const struct frame *frame,
                                const struct row *row)
{
    return reading_value(column->reading, frame, row);
}

PRINTF_LIKE(2, 3) static const char *printed(struct columns *columns, const char *format, ...)
{
    char text[160];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    return arena_strdup(&columns->arena, text);
}

static size_t value_width(const struct field *field, struct reading reading)
{
    if (field->kind == FIELD_LETTER)
        return 1;
    if (field->shown == SHOWN_MEAN_OVER_TIME)
        return COLUMN_NUMBER_WIDTH;
    if (field->unit == UNIT_NS && reading.form != READING_PERCENT)
        return COLUMN_DURATION_WIDTH;
    if (field->kind == FIELD_GAUGE)
        return field->unit == UNIT_COUNT ? 4 : COLUMN_NUMBER_WIDTH - 1;
    return COLUMN_NUMBER_WIDTH + (field->kind == FIELD_CHANGE);
}

static struct column column_of_reading(struct reading reading, const char *title, const char *unit)
{
    const struct field *field = &field_table[reading.field];
    return (struct column){
        .kind = COLUMN_FIELD,
        .name = field->percent_name ? field->percent_name
                : field->mean_name  ? field->mean_name
                                    : field->name,
        .title = title,
        .unit = unit,
        .help = field->help,
        .width = u64_max(strlen(title), value_width(field, reading)),
        .align = TEXT_RIGHT,
        .secondary = true,
        .event = -1,
        .field = reading.field,
        .reading = reading,
        .needs = reading_fields(reading),
        .get = get_reading,
    };
}

struct column field_column_of(struct columns *columns, enum field_id id, const struct view *view)
{
    const struct field *field = &field_table[id];
    struct reading reading = reading_shown(id);
    if (view->totals && field->shown != SHOWN_PERCENT_OF_BASE && !field->mean_name)
        reading.form = READING_AMOUNT;
    const char *basis = reading.form == READING_PERCENT      ? "%"
                        : reading.form == READING_PER_SECOND ? "/s"
                                                             : "";
    bool is_time = field->unit == UNIT_NS &&
                   (reading.form == READING_AMOUNT || field->shown == SHOWN_MEAN_OF_BASE);
    const char *suffix =
        is_time && !field->mean_name && field->kind == FIELD_COUNTER ? " TIME" : basis;
    const char *unit = is_time ? "ns"
                       : field->unit == UNIT_PERCENT
                           ? "%"
                           : printed(columns, "%s%s", field->unit == UNIT_BYTES ? "B" : "", basis);
    struct column column =
        column_of_reading(reading, printed(columns, "%s%s", field->title, suffix), unit);
    if (reading.form == READING_PERCENT && field->shown == SHOWN_PERCENT_OF_TIME &&
        field->group != FIELD_GROUP_CPU_TIME && field->owner != OWNER_ROW)
        column.help = printed(columns, "%s; 100 is one thread all the time", field->help);
    return column;
}

/* Such a part counts bytes or events, as its name says. */
static bool is_in_bytes(struct reading reading)
{
    const struct field *field = &field_table[reading.field];
    return field->kind == FIELD_BREAKDOWN ? strstr(field->parts[reading.detail], "bytes") != NULL
                                          : field->unit == UNIT_BYTES;
}

static void add_part_columns(struct columns *columns, enum field_id id, const struct view *view)
{
    const struct field *field = &field_table[id];
    const char *basis = view->totals ? "" : "/s";
    for (unsigned part = 0; part < FIELD_PART_LIMIT && field->part_titles[part]; part++) {
        struct reading reading = {.field = id,
                                  .form = view->totals ? READING_AMOUNT : READING_PER_SECOND,
                                  .detail = part};
        struct column column =
            column_of_reading(reading, printed(columns, "%s%s", field->part_titles[part], basis),
                              printed(columns, "%s%s", is_in_bytes(reading) ? "B" : "", basis));
        column.name = printed(columns, "%s.%s", field->name, field->parts[part]);
        vec_push(&columns->list, column);
    }
}

void field_columns_add(struct columns *columns, field_set fields, const struct view *view)
{
    fields = fields_without(fields, fields_without(columns->frame->unasked, view->fields));
    FIELD_FOREACH (id, fields_without(fields, fields_of_owner(OWNER_ROW))) {
        const struct field *field = &field_table[id];
        add_part_columns(columns, id, view);
        if (!field->title)
            continue;
        if (field->kind != FIELD_HISTOGRAM) {
            vec_push(&columns->list, field_column_of(columns, id, view));
            continue;
        }
        for (const unsigned *percent = reading_percentiles; *percent; percent++) {
            struct column column = column_of_reading(
                (struct reading){.field = id, .form = READING_PERCENTILE, .detail = *percent},
                *percent == 50 ? printed(columns, "MEDIAN-%s", field->title)
                               : printed(columns, "%u%%-%s", *percent, field->title),
                "ns");
            column.name = printed(columns, "%s.p%u_ns", field->name, *percent);
            column.help =
                printed(columns, "%u%% of %s were at most about this long", *percent, field->help);
            vec_push(&columns->list, column);
        }
    }
}

void field_columns_of_kind(struct columns *columns, const struct frame *frame,
                           enum row_kind_id kind, const struct view *view)
{
    *columns = (struct columns){.frame = frame};
    const struct row_kind *declared = &row_kind_table[kind];
    for (size_t i = 0; i < declared->field_count; i++) {
        enum field_id id = declared->fields[i];
        if (field_table[id].title && fields_have(frame->fields, id))
            vec_push(&columns->list, field_column_of(columns, id, view));
    }
}

/* In powers of 1024, as top has them: "512", "4.00K", "12.3M". */
static struct units_text compact_bytes(double bytes, bool with_sign)
{
    static const char prefixes[][2] = {"", "K", "M", "G", "T", "P", "E"};
    double size = fabs(bytes);
    size_t prefix = 0;
    for (; size >= 999.5 && prefix + 1 < ARRAY_COUNT(prefixes); prefix++)
        size /= 1024;
    int decimals = prefix == 0 || size >= 99.95 ? 0 : size >= 9.995 ? 1 : 2;
    struct units_text text;
    snprintf(text.text, sizeof text.text, "%s%.*f%s",
             bytes < 0                ? "-"
             : with_sign && bytes > 0 ? "+"
                                      : "",
             decimals, prefix == 0 ? ceil(size) : fmin(size, 1e9), prefixes[prefix]);
    return text;
}

struct units_text field_column_format(const struct column *column, struct value value)
{
    const struct field *field = &field_table[column->field];
    if (field->kind == FIELD_LETTER)
        return value_marked(value, (struct units_text){{field_state_letter(value.number)}});
    if (field->shown == SHOWN_MEAN_OVER_TIME && value.number < 99.5)
        return value_marked(value, units_grouped(value.number, 2));
    if (is_in_bytes(column->reading))
        return value_marked(value, compact_bytes(value.number, field->kind == FIELD_CHANGE));
    if ((field->kind == FIELD_GAUGE && field->unit == UNIT_COUNT && value.number < 1e4) ||
        (field->kind == FIELD_PLACE && value.number <= UINT32_MAX)) {
        struct units_text digits;
        snprintf(digits.text, sizeof digits.text, "%u", (unsigned)value.number);
        return value_marked(value, digits);
    }
    return value_compact(value);
}
