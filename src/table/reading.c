#include "table/reading.h"

#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "model/keyed_rows.h"
#include "model/probe.h"
#include "table/kind_reading.h"

const unsigned reading_percentiles[] = {50, 99, 0};

/* What follows `start` in `name`, or NULL. */
static const char *after(const char *name, const char *start)
{
    return start && strncasecmp(name, start, strlen(start)) == 0 ? name + strlen(start) : NULL;
}

static bool is_spelled(const char *name, const char *start, const char *end)
{
    const char *rest = after(name, start);
    return rest && strcasecmp(rest, end) == 0;
}

static bool is_percentage(const struct field *field)
{
    return field->shown == SHOWN_PERCENT_OF_TIME || field->shown == SHOWN_PERCENT_OF_BASE;
}

static bool match_member(const char *member, struct reading *reading)
{
    const struct field *field = &field_table[reading->field];
    for (unsigned part = 0; part < field_part_count(reading->field); part++) {
        reading->detail = part;
        if (strcasecmp(member, field->parts[part]) == 0)
            return true;
    }
    if (field->kind != FIELD_HISTOGRAM)
        return false;
    for (const unsigned *percent = reading_percentiles; *percent; percent++) {
        char name[16];
        snprintf(name, sizeof name, "p%u_ns", *percent);
        if (strcasecmp(member, name) == 0) {
            *reading = (struct reading){
                .field = reading->field, .form = READING_PERCENTILE, .detail = *percent};
            return true;
        }
    }
    return strcasecmp(member, "count") == 0;
}

static bool match_field(const char *name, enum field_id id, struct reading *reading)
{
    const struct field *field = &field_table[id];
    if (field->unit == UNIT_CGROUP)
        return false;
    if (field->owner == OWNER_MACHINE && after(name, "machine."))
        name = after(name, "machine.");
    *reading = (struct reading){.field = id, .form = READING_MEAN};
    if (is_spelled(name, field->mean_name, ""))
        return true;
    *reading = (struct reading){.field = id, .form = READING_PERCENT};
    if (is_percentage(field) &&
        (is_spelled(name, field->percent_name, "") || is_spelled(name, field->column, "%")))
        return true;
    reading->form = READING_AMOUNT;
    const char *rest = after(name, field->name);
    if (!rest)
        return false;
    return *rest == '.' ? match_member(rest + 1, reading)
                        : !*rest && field->kind != FIELD_HISTOGRAM;
}

static bool match_any(const char *name, field_set fields, struct reading *reading)
{
    field_set words = fields_union(fields_of_kind(FIELD_TEXT), fields_of_kind(FIELD_LETTER));
    FIELD_FOREACH (id, fields_without(fields, words))
        if (match_field(name, id, reading))
            return true;
    return false;
}

/* "disks.reads", or "disks.vda.reads". A row's name may have dots of its own, as "eth0.7" does. */
static bool match_in_kind(const char *name, enum row_kind_id kind, struct reading *reading)
{
    const char *row_name = strchr(name, '.') + 1, *member = strrchr(name, '.') + 1;
    FIELD_FOREACH (id, fields_common(row_kind_fields(kind), fields_of_owner(OWNER_ROW))) {
        const char *declared = field_table[id].name;
        char whole[96];
        snprintf(whole, sizeof whole, "%.*s%s", (int)(field_name_in_row(id) - declared), declared,
                 member);
        if (!match_field(whole, id, reading))
            continue;
        reading->of_kind = true;
        reading->kind = kind;
        if (member > row_name) {
            reading->row_name = row_name;
            reading->row_name_length = (size_t)(member - 1 - row_name);
        }
        return true;
    }
    return false;
}

bool reading_find(const char *name, struct reading *reading)
{
    enum row_kind_id kind = kind_reading_find(name);
    if (row_kind_exists(kind) && match_in_kind(name, kind, reading))
        return true;
    field_set of_tasks =
        fields_without(FIELDS_ALL, fields_union(FIELDS_MACHINE, fields_of_owner(OWNER_ROW)));
    if (after(name, "task."))
        return match_any(after(name, "task."), of_tasks, reading);
    if (!match_any(name, of_tasks, reading))
        return match_any(name, FIELDS_MACHINE, reading);
    reading->or_machine =
        reading->form == READING_AMOUNT && field_namesake(reading->field) != FIELD_COUNT;
    return true;
}

struct reading reading_shown(enum field_id id)
{
    const struct field *field = &field_table[id];
    return (struct reading){.field = id,
                            .form = is_percentage(field)               ? READING_PERCENT
                                    : field->mean_name                 ? READING_MEAN
                                    : field->shown == SHOWN_PER_SECOND ? READING_PER_SECOND
                                                                       : READING_AMOUNT};
}

struct reading reading_resolve(struct reading reading, const struct frame *frame,
                               const struct row *row)
{
    if (!reading.or_machine)
        return reading;
    reading.or_machine = false;
    enum field_id of_machine = field_namesake(reading.field);
    /* The limits of several cgroups have no sum, so that of the container speaks for the total. */
    bool sum_is_exact = reading_grows_with_time(reading) &&
                        row_get(frame, row, reading.field).quality == QUALITY_EXACT;
    bool is_total = row->fields == frame->total.fields && row->counts == frame->total.counts;
    if (!fields_have(frame->fields, reading.field) ||
        (is_total && !sum_is_exact &&
         quality_has_value(frame_get_machine(frame, of_machine).quality)))
        reading.field = of_machine;
    return reading;
}

bool reading_grows_with_time(struct reading reading)
{
    field_set not_sums = fields_union(fields_of_moment(), fields_of_kind(FIELD_PEAK));
    return reading.form == READING_AMOUNT && !fields_have(not_sums, reading.field);
}

field_set reading_fields(struct reading reading)
{
    const struct field *field = &field_table[reading.field];
    bool has_base = field->shown == SHOWN_PERCENT_OF_BASE || field->shown == SHOWN_MEAN_OF_BASE ||
                    field->kind == FIELD_HISTOGRAM;
    if (reading.or_machine)
        return FIELDS(reading.field, field_namesake(reading.field));
    return has_base ? FIELDS(reading.field, field->base) : FIELDS(reading.field);
}

static const char *explain(const struct frame *frame, enum field_id id, enum quality quality)
{
    if (quality == QUALITY_EXACT)
        return NULL;
    if (!fields_have(frame->fields, id)) {
        enum probe_id probe = field_probe(id);
        return probe == PROBE_COUNT ? "it was not measured" : probe_table[probe].when_off;
    }
    if (quality == QUALITY_DENIED)
        return "this user may not read it";
    if (quality == QUALITY_UNSUPPORTED)
        return "this kernel or source cannot tell";
    if (quality_has_value(quality))
        return frame_field_ns(frame, id) < frame->elapsed_ns ? "measured for only part of the time"
                                                             : "estimated";
    if (field_table[id].group == FIELD_GROUP_MEMORY_LIMIT)
        return "no memory limit is known for this row";
    return field_table[id].owner == OWNER_CGROUP ? "no CPU quota is known for this row"
                                                 : "not measured for this row";
}

static struct value amount(const struct frame *frame, const struct row *row, enum field_id id,
                           unsigned part)
{
    const struct field *field = &field_table[id];
    struct cell cell =
        field->owner == OWNER_MACHINE ? frame_get_machine(frame, id) : row_get(frame, row, id);
    if (field->kind == FIELD_HISTOGRAM)
        cell.value = histogram_total(row_histogram(row, id));
    else if (field->kind == FIELD_BREAKDOWN)
        cell.value = breakdown_total(row_breakdown(row, id), part);
    double number = field->kind == FIELD_CHANGE ? (double)(int64_t)cell.value : (double)cell.value;
    return (struct value){number / field_divisor(id), cell.quality,
                          explain(frame, id, cell.quality)};
}

static struct value divided(struct value value, double factor, double divisor, const char *if_zero)
{
    if (!value_is_known(value))
        return value;
    if (divisor == 0)
        return value_none(if_zero);
    value.number = value.number * factor / divisor;
    return value;
}

struct percentile reading_percentile(struct reading reading, const struct frame *frame,
                                     const struct row *row)
{
    struct cell longest = row_get(frame, row, field_table[reading.field].base);
    return histogram_percentile(row_histogram(row, reading.field), reading.detail,
                                quality_has_value(longest.quality) ? longest.value : UINT64_MAX);
}

static struct value percentile(struct reading reading, const struct frame *frame,
                               const struct row *row)
{
    struct value value = amount(frame, row, reading.field, 0);
    if (!value_is_known(value))
        return value;
    if (value.number == 0)
        return value_none("it never waited");
    struct percentile found = reading_percentile(reading, frame, row);
    value.number = (double)found.ns;
    if (found.least_ns != found.most_ns && value.quality < QUALITY_ESTIMATED)
        value =
            (struct value){value.number, QUALITY_ESTIMATED, "the middle of a histogram's bucket"};
    return value;
}

static struct value reading_of_row(struct reading reading, const struct frame *frame,
                                   const struct row *row)
{
    static const char no_time[] = "there is no time to divide by";
    const struct field *field = &field_table[reading.field];
    if (reading.form == READING_PERCENTILE)
        return percentile(reading, frame, row);
    struct value value = amount(frame, row, reading.field, reading.detail);
    if (reading.form == READING_AMOUNT)
        return value;
    if (reading.form == READING_MEAN && field->shown == SHOWN_MEAN_OF_BASE)
        return divided(value, 1, amount(frame, row, field->base, 0).number, "there was no request");
    if (reading.form == READING_MEAN)
        return divided(value, 1, (double)frame_field_ns(frame, reading.field), no_time);
    if (reading.form == READING_PERCENT && field->shown == SHOWN_PERCENT_OF_BASE) {
        /* A cgroup in which nothing runs has no periods, and so none that hit the limit. */
        struct value base = amount(frame, row, field->base, 0);
        return value_is_known(base) ? divided(value, 100, base.number ? base.number : 1, NULL)
                                    : base;
    }
    return divided(value, reading.form == READING_PERCENT ? 100 : (double)NS_PER_S,
                   (double)frame_field_ns(frame, reading.field), no_time);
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

static struct value reading_of_kind(struct reading reading, const struct frame *frame)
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

struct value reading_value(struct reading reading, const struct frame *frame, const struct row *row)
{
    return reading.of_kind ? reading_of_kind(reading, frame)
                           : reading_of_row(reading_resolve(reading, frame, row), frame, row);
}

struct value value_of_field(const struct frame *frame, const struct row *row, enum field_id id)
{
    return amount(frame, row, id, 0);
}

struct value value_shown(const struct frame *frame, const struct row *row, enum field_id id)
{
    return reading_value(reading_shown(id), frame, row);
}
