#include "table/kind_reading.h"

#include <string.h>
#include <strings.h>

#include "model/keyed_rows.h"

enum row_kind_id kind_reading_find(const char *name)
{
    for (enum row_kind_id kind = 0; row_kind_exists(kind); kind++) {
        size_t length = strlen(row_kind_table[kind].name);
        if (strncasecmp(name, row_kind_table[kind].name, length) == 0 && name[length] == '.')
            return kind;
    }
    return ROW_KIND_LIMIT;
}

bool kind_reading_refuse(const char *name, enum row_kind_id kind, struct error *error)
{
    struct strbuf known = {0};
    FIELD_FOREACH (id, fields_common(row_kind_fields(kind), fields_of_owner(OWNER_ROW))) {
        const struct field *field = &field_table[id];
        const char *names[] = {field->name, field->percent_name, field->mean_name};
        for (size_t i = 0; i < ARRAY_COUNT(names) && field->unit != UNIT_CGROUP; i++)
            if (names[i])
                strbuf_printf(&known, "%s%s", known.length ? ", " : "", strchr(names[i], '.') + 1);
    }
    error_usage(error, "no number '%.60s'; %s have: %s", name, row_kind_table[kind].name,
                known.length ? strbuf_text(&known) : "none for formulas");
    strbuf_free(&known);
    return false;
}

static struct value of_named_row(struct reading reading, const struct frame *frame)
{
    const struct key_layout *layout = &row_kind_table[reading.kind].key;
    const struct keyed_row *found = NULL;
    struct strbuf name = {0};
    VEC_FOREACH (row, &frame->keyed[reading.kind]) {
        strbuf_clear(&name);
        key_append_text(&name, layout, row->key);
        if (name.length == reading.row_name_length &&
            memcmp(strbuf_text(&name), reading.row_name, name.length) == 0)
            found = row;
    }
    strbuf_free(&name);
    return found ? reading_of_row(reading, frame, &found->row)
                 : value_none("no row of that name is listed");
}

static struct value of_busiest_row(struct reading reading, const struct frame *frame)
{
    struct value largest = {0};
    VEC_FOREACH (row, &frame->keyed[reading.kind]) {
        struct value value = reading_of_row(reading, frame, &row->row);
        if (!keyed_row_is_stacked(reading.kind, row) && value_is_known(value) &&
            value.number > largest.number)
            largest = value;
    }
    return largest;
}

static struct value of_sum(struct reading reading, const struct frame *frame)
{
    field_set fields = reading_fields(reading);
    struct arena arena = {0};
    struct row sum = {.fields = field_values_create(fields, &arena)};
    FIELD_FOREACH (id, fields)
        field_values_set(sum.fields, id, (struct cell){0, QUALITY_EXACT});
    VEC_FOREACH (row, &frame->keyed[reading.kind]) {
        if (!keyed_row_is_stacked(reading.kind, row))
            field_values_combine(sum.fields, &arena, row->row.fields, fields, OVER_TASKS);
    }
    struct value value = reading_of_row(reading, frame, &sum);
    arena_free(&arena);
    return value;
}

struct value kind_reading_value(struct reading reading, const struct frame *frame)
{
    if (!fields_have(frame->fields, reading.field))
        return value_none("it was not measured");
    if (reading.row_name)
        return of_named_row(reading, frame);
    if (frame->keyed[reading.kind].count == 0)
        return value_none("no row of that kind is listed");
    return reading.form == READING_PERCENT ? of_busiest_row(reading, frame)
                                           : of_sum(reading, frame);
}
