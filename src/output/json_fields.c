#include "output/json_fields.h"

#include <string.h>

#include "output/json.h"

/* The object or array that neighbouring members share. */
struct nest {
    char name[sizeof((struct member *)NULL)->name];
    char closer; /* 0 while none is open */
};

static void leave(struct strbuf *out, struct nest *nest)
{
    if (nest->closer)
        json_close(out, nest->closer);
    *nest = (struct nest){0};
}

/* Within a row of "disks", "disks.reads" is "reads". */
static const char *name_in_row(const struct member *member)
{
    enum field_id id = member->reading.field;
    return member->name + (field_name_in_row(id) - field_table[id].name);
}

/* Returns the member's key within it. */
static const char *enter(struct strbuf *out, struct nest *nest, const struct member *member)
{
    const char *name = name_in_row(member), *dot = strchr(name, '.');
    const char *array = field_table[member->reading.field].array;
    struct nest wanted = {.closer = array ? ']' : dot ? '}' : 0};
    if (wanted.closer)
        memcpy(wanted.name, array ? array : name, array ? strlen(array) : (size_t)(dot - name));
    if (strcmp(wanted.name, nest->name) != 0) {
        leave(out, nest);
        *nest = wanted;
        if (wanted.closer)
            json_open(out, wanted.name, array ? '[' : '{');
    }
    return array ? NULL : dot ? dot + 1 : name;
}

static void write_member(struct strbuf *out, const char *key, const struct member *member,
                         const struct frame *frame, const struct row *row)
{
    if (member->kind == MEMBER_ENTRIES) {
        member_write_entries(out, key, member->reading.field, frame, row);
        return;
    }
    if (member->kind == MEMBER_CGROUP) {
        json_string(out, key, member_path(member, frame, row));
        return;
    }
    struct units_text text = member_text(member, frame, row);
    if (member->kind == MEMBER_LETTER && *text.text)
        json_string(out, key, text.text);
    else
        json_literal(out, key, text.text);
}

void json_fields_write(struct strbuf *out, struct strbuf *qualities, const struct members *members,
                       const struct frame *frame, const struct row *row)
{
    /* Percentages come last, so that those of one object are neighbours. */
    struct nest nest = {0};
    for (int percentages = 0; percentages <= 1; percentages++) {
        VEC_FOREACH (member, &members->list)
            if ((member->reading.form == READING_PERCENT) == percentages &&
                member->kind != MEMBER_PART && member->kind != MEMBER_COMMAND)
                write_member(out, enter(out, &nest, member), member, frame, row);
    }
    leave(out, &nest);
    if (!qualities)
        return;
    VEC_FOREACH (member, &members->list) {
        enum field_id id = member->reading.field;
        enum quality quality =
            member->leads ? value_of_field(frame, row, id).quality : QUALITY_EXACT;
        if (quality != QUALITY_EXACT && quality != QUALITY_NOT_COUNTED)
            json_string(qualities, field_name_in_row(id), quality_word(quality));
        if (member->reading.form == READING_PERCENTILE &&
            reading_value(member->reading, frame, row).quality == QUALITY_ESTIMATED)
            json_string(qualities, name_in_row(member), quality_word(QUALITY_ESTIMATED));
    }
}
