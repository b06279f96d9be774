#include "output/members.h"

#include <stdio.h>
#include <string.h>

#include "model/cgroup_rows.h"
#include "output/json.h"
#include "output/number.h"

PRINTF_LIKE(4, 5)
static void add(struct members *members, enum member_kind kind, struct reading reading,
                const char *name_format, ...)
{
    const struct member *last =
        members->list.count ? &members->list.items[members->list.count - 1] : NULL;
    struct member member = {
        .kind = kind, .reading = reading, .leads = !last || last->reading.field != reading.field};
    va_list arguments;
    va_start(arguments, name_format);
    vsnprintf(member.name, sizeof member.name, name_format, arguments);
    va_end(arguments);
    vec_push(&members->list, member);
}

void members_add(struct members *members, field_set fields)
{
    FIELD_FOREACH (id, fields) {
        const struct field *field = &field_table[id];
        struct reading amount = {.field = id};
        if (id == FIELD_CGROUP_ID) /* outputs name a cgroup by its path */
            continue;
        if (field->kind == FIELD_HISTOGRAM) {
            add(members, MEMBER_NUMBER, amount, "%s.count", field->name);
            for (const unsigned *percent = reading_percentiles; *percent; percent++)
                add(members, MEMBER_NUMBER,
                    (struct reading){.field = id, .form = READING_PERCENTILE, .detail = *percent},
                    "%s.p%u_ns", field->name, *percent);
            continue;
        }
        add(members,
            field->kind == FIELD_BREAKDOWN ? MEMBER_ENTRIES
            : field->kind == FIELD_LETTER  ? MEMBER_LETTER
            : field->unit == UNIT_CGROUP   ? MEMBER_CGROUP
            : field->kind == FIELD_TEXT    ? MEMBER_COMMAND
                                           : MEMBER_NUMBER,
            amount, "%s", field->name);
        for (unsigned part = 0; part < field_part_count(id); part++)
            add(members, MEMBER_PART,
                (struct reading){.field = id, .form = READING_AMOUNT, .detail = part}, "%s.%s",
                field->name, field->parts[part]);
        if (field->percent_name)
            add(members, MEMBER_NUMBER, reading_shown(id), "%s", field->percent_name);
        if (field->mean_name)
            add(members, MEMBER_NUMBER, reading_shown(id), "%s", field->mean_name);
    }
}

struct units_text member_text(const struct member *member, const struct frame *frame,
                              const struct row *row)
{
    struct value value = reading_value(member->reading, frame, row);
    struct units_text text = {""};
    if (!value_is_known(value))
        return text;
    enum field_id id = member->reading.field;
    if (member->kind == MEMBER_LETTER)
        text.text[0] = field_state_letter(value.number);
    else if (member->reading.form == READING_PERCENT || member->reading.form == READING_MEAN ||
             field_divisor(id) != 1)
        text = number_of_value(value);
    else if (value.number >= 0 && value.number < 0x1p64)
        text = number_of_cell((struct cell){.value = (uint64_t)value.number});
    else
        snprintf(text.text, sizeof text.text, "%.0f", value.number);
    return text;
}

const char *member_path(const struct member *member, const struct frame *frame,
                        const struct row *row)
{
    const struct keyed_row *cgroup = row_cgroup(frame, row, member->reading.field);
    return cgroup ? cgroup->key.text : NULL;
}

static void write_number(struct strbuf *out, const char *name, int32_t number, int32_t least)
{
    if (number >= least)
        json_count(out, name, (uint32_t)number);
    else
        json_literal(out, name, "");
}

/* The member "task" gives "pid", "tid" and "name"; "waker" gives "waker_pid" and so on. */
static void write_task(struct strbuf *out, const char *member, const struct task_key *task)
{
    char prefix[32] = "", name[48];
    if (strcmp(member, "task") != 0)
        snprintf(prefix, sizeof prefix, "%s_", member);
    snprintf(name, sizeof name, "%spid", prefix);
    write_number(out, name, task->pid, 1);
    snprintf(name, sizeof name, "%stid", prefix);
    write_number(out, name, task->tid, 1);
    snprintf(name, sizeof name, "%sname", prefix);
    json_string(out, name, *task->name ? task->name : NULL);
}

void member_write_key(struct strbuf *out, const struct key_layout *layout, union key key)
{
    if (layout->joined_name) {
        struct strbuf text = {0};
        key_append_text(&text, layout, key);
        json_string(out, layout->joined_name, text.length ? strbuf_text(&text) : NULL);
        strbuf_free(&text);
        return;
    }
    for (size_t i = 0; i < key_member_count(layout); i++) {
        const struct key_member *declared = &layout->members[i];
        union key member = key_member(layout, key, i);
        if (declared->type == KEY_TYPE_NUMBER)
            write_number(out, declared->name, member.number, 0);
        else if (declared->type == KEY_TYPE_TEXT)
            json_string(out, declared->name, *member.text ? member.text : NULL);
        else if (declared->type == KEY_TYPE_BOOLEAN && member.number < 0)
            json_literal(out, declared->name, "");
        else if (declared->type == KEY_TYPE_BOOLEAN)
            json_bool(out, declared->name, member.number);
        else
            write_task(out, declared->name, member.task);
    }
}

void member_write_entries(struct strbuf *out, const char *key, enum field_id id,
                          const struct frame *frame, const struct row *row)
{
    if (!quality_has_value(row_get(frame, row, id).quality)) {
        json_literal(out, key, "");
        return;
    }
    const struct field *field = &field_table[id];
    const struct breakdown *breakdown = row_breakdown(row, id);
    struct breakdown_entry *entries = breakdown_ranked(breakdown, field_part_count(id) - 1);
    json_open(out, key, '[');
    for (size_t i = 0; i < breakdown_count(breakdown); i++) {
        json_open(out, NULL, '{');
        member_write_key(out, &field->key, entries[i].key);
        for (size_t part = 0; part < field_part_count(id); part++)
            json_count(out, field->parts[part], entries[i].values[part]);
        json_close(out, '}');
    }
    json_close(out, ']');
    free(entries);
}
