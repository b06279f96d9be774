#include "output/members.h"

#include <stdio.h>
#include <string.h>

#include "base/mem.h"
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

/* Those entries whose keys have the same text. */
struct joined_entry {
    struct strbuf text;
    uint64_t ns;
    size_t first; /* among the ranked entries */
};

static int longest_first(const void *left, const void *right)
{
    const struct joined_entry *a = left, *b = right;
    return a->ns != b->ns ? ORDER(b->ns, a->ns) : ORDER(a->first, b->first);
}

/*
 * For a breakdown by CPU and task with a joined_name. An item is all tasks of one name on one CPU.
 * It has the ids that they share, and lists them one by one.
 */
static void write_joined(struct strbuf *out, const struct field *field,
                         const struct breakdown_entry *entries, size_t count)
{
    VEC(struct joined_entry) items = {0};
    size_t *firsts = mem_zeroed(count + 1, sizeof *firsts);
    for (size_t i = 0; i < count; i++) {
        struct joined_entry new = {.first = i}, *item = NULL;
        key_append_text(&new.text, &field->key, entries[i].key);
        VEC_FOREACH (known, &items)
            item = strcmp(strbuf_text(&known->text), strbuf_text(&new.text)) == 0 ? known : item;
        if (item)
            strbuf_free(&new.text);
        else
            item = vec_push(&items, new);
        item->ns = u64_sum(item->ns, entries[i].values[0]);
        firsts[i] = item->first;
    }
    vec_sort(&items, longest_first);
    VEC_FOREACH (item, &items) {
        const union key *members = entries[item->first].key.members;
        struct task_key shared = *members[1].task;
        json_open(out, NULL, '{');
        json_string(out, field->key.joined_name, item->text.length ? item->text.bytes : NULL);
        json_count(out, field->parts[0], item->ns);
        json_open(out, "tasks", '[');
        for (size_t i = item->first; i < count; i++) {
            const struct task_key *task = entries[i].key.members[1].task;
            if (firsts[i] != item->first)
                continue;
            shared.pid = task->pid == shared.pid ? shared.pid : 0;
            shared.tid = task->tid == shared.tid ? shared.tid : 0;
            json_open(out, NULL, '{');
            write_number(out, "pid", task->pid, 1);
            write_number(out, "tid", task->tid, 1);
            json_count(out, field->parts[0], entries[i].values[0]);
            json_close(out, '}');
        }
        json_close(out, ']');
        member_write_key(out, &field->key, KEY_OF(members[0], {.task = &shared}));
        json_close(out, '}');
        strbuf_free(&item->text);
    }
    vec_free(&items);
    free(firsts);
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
    if (field->key.joined_name)
        write_joined(out, field, entries, breakdown_count(breakdown));
    for (size_t i = 0; !field->key.joined_name && i < breakdown_count(breakdown); i++) {
        json_open(out, NULL, '{');
        member_write_key(out, &field->key, entries[i].key);
        for (size_t part = 0; part < field_part_count(id); part++)
            json_count(out, field->parts[part], entries[i].values[part]);
        json_close(out, '}');
    }
    json_close(out, ']');
    free(entries);
}
