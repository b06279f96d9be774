#include "store/codec_fields.h"

#include <string.h>

#include "base/mem.h"
#include "store/codec_keys.h"
#include "store/section.h"

/* A field of the same name that combines in another way is another field. */
static const char *const kind_words[] = {
    [FIELD_COUNTER] = "counter",     [FIELD_CHANGE] = "change",       [FIELD_GAUGE] = "gauge",
    [FIELD_PEAK] = "peak",           [FIELD_LETTER] = "letter",       [FIELD_PLACE] = "place",
    [FIELD_HISTOGRAM] = "histogram", [FIELD_BREAKDOWN] = "breakdown", [FIELD_TEXT] = "text",
};

static const char *const owner_words[] = {
    [OWNER_THREAD] = "thread", [OWNER_PROCESS] = "process", [OWNER_CGROUP] = "cgroup",
    [OWNER_ROW] = "row",       [OWNER_MACHINE] = "machine",
};

/* A breakdown by anything but one text says so: "breakdown by number,task". */
static const char *describe_kind(const struct field *field, struct arena *arena)
{
    const struct key_layout *key = &field->key;
    if (field->kind != FIELD_BREAKDOWN ||
        (key_member_count(key) == 1 && key->members[0].type == KEY_TYPE_TEXT))
        return kind_words[field->kind];
    struct strbuf text = {0};
    strbuf_printf(&text, "%s by ", kind_words[field->kind]);
    codec_describe_key(&text, key);
    const char *kept = arena_strdup(arena, strbuf_text(&text));
    strbuf_free(&text);
    return kept;
}

void codec_put_declarations(struct wire_out *out, struct arena *arena)
{
    wire_put(out, FIELD_COUNT);
    for (enum field_id id = 0; id < FIELD_COUNT; id++) {
        const struct field *field = &field_table[id];
        wire_put_text(out, field->name, WIRE_NAME_LIMIT);
        wire_put_text(out, describe_kind(field, arena), WIRE_NAME_LIMIT);
        wire_put_text(out, owner_words[field->owner], WIRE_NAME_LIMIT);
        wire_put(out, field_part_count(id));
    }
}

void codec_get_declarations(struct wire_in *in, struct field_numbering *numbering)
{
    numbering->count = wire_get_count(in, CODEC_FIELD_LIMIT);
    for (size_t i = 0; i < numbering->count; i++) {
        const char *name = wire_get_required_text(in, WIRE_NAME_LIMIT);
        const char *kind = wire_get_required_text(in, WIRE_NAME_LIMIT);
        const char *owner = wire_get_required_text(in, WIRE_NAME_LIMIT);
        uint64_t parts = wire_get(in);
        enum field_id id = field_find(name, strcmp(owner, owner_words[OWNER_MACHINE]) == 0);
        bool joined = id == FIELD_QUEUED_BEHIND && strcmp(kind, kind_words[FIELD_BREAKDOWN]) == 0;
        bool same = id != FIELD_COUNT &&
                    (joined || strcmp(kind, describe_kind(&field_table[id], in->arena)) == 0) &&
                    strcmp(owner, owner_words[field_table[id].owner]) == 0 &&
                    parts == field_part_count(id);
        numbering->ids[i] = same ? id : FIELD_COUNT;
        if (joined)
            fields_add(&numbering->joined_keys, id);
    }
}

enum field_id codec_get_field_id(struct wire_in *in, const struct field_numbering *numbering)
{
    uint64_t number = wire_get(in);
    if (number >= (numbering->declared ? numbering->count : FIELD_COUNT))
        wire_refuse(in, "a field is not declared");
    if (in->fault)
        return FIELD_COUNT;
    return numbering->declared ? numbering->ids[number] : (enum field_id)number;
}

void codec_put_field_set(struct wire_out *out, field_set fields)
{
    wire_put(out, fields_count(fields));
    FIELD_FOREACH (id, fields)
        wire_put(out, id);
}

field_set codec_get_field_set(struct wire_in *in, const struct field_numbering *numbering)
{
    field_set fields = FIELDS_NONE;
    for (size_t left = wire_get_count(in, CODEC_FIELD_LIMIT); left > 0; left--) {
        enum field_id id = codec_get_field_id(in, numbering);
        if (id != FIELD_COUNT)
            fields_add(&fields, id);
    }
    return fields;
}

size_t codec_row_count(const struct frame *frame)
{
    return 3 + frame->cpus.count + frame->tasks.count;
}

struct row *codec_row(const struct frame *frame, size_t place)
{
    const struct row *sums[] = {&frame->total, &frame->idle, &frame->unattributed};
    if (place < ARRAY_COUNT(sums))
        return (struct row *)sums[place];
    place -= ARRAY_COUNT(sums);
    return place < frame->cpus.count ? &frame->cpus.items[place].row
                                     : &frame->tasks.items[place - frame->cpus.count].row;
}

static void put_histogram(struct wire_out *out, const struct histogram *histogram)
{
    wire_put(out, histogram ? histogram->first : 0);
    wire_put(out, histogram ? histogram->count : 0);
    for (unsigned i = 0; histogram && i < histogram->count; i++)
        wire_put(out, histogram->buckets[i]);
}

static void get_histogram(struct wire_in *in, struct field_values *values, enum field_id id)
{
    unsigned first = (unsigned)wire_get_up_to(in, HISTOGRAM_BUCKETS - 1);
    unsigned count = (unsigned)wire_get_count(in, HISTOGRAM_BUCKETS - first);
    uint64_t buckets[HISTOGRAM_BUCKETS] = {0};
    for (unsigned i = 0; i < count; i++)
        buckets[i] = wire_get(in);
    field_values_add_buckets(values, in->arena, id, first, count, buckets);
}

static void put_breakdown(struct wire_out *out, const struct breakdown *breakdown, enum field_id id,
                          size_t *entry_count)
{
    *entry_count += breakdown_count(breakdown);
    if (*entry_count > CODEC_BREAKDOWN_LIMIT)
        out->fault = "too many waits and system calls";
    wire_put(out, breakdown_count(breakdown));
    for (size_t i = 0; i < breakdown_count(breakdown); i++) {
        codec_put_key(out, &field_table[id].key, breakdown->entries[i].key);
        for (size_t part = 0; part < field_part_count(id); part++)
            wire_put(out, breakdown->entries[i].values[part]);
    }
}

static void get_breakdown(struct wire_in *in, struct field_values *values, enum field_id id,
                          struct field_reading *reading)
{
    size_t count = wire_get_count(in, BREAKDOWN_LIMIT);
    reading->entry_count = wire_check(in, reading->entry_count + count, CODEC_BREAKDOWN_LIMIT);
    bool joined = fields_have(reading->numbering->joined_keys, id);
    for (; count > 0 && !in->fault; count--) {
        struct key_room room;
        struct breakdown_entry entry = {
            .key = joined ? codec_get_joined_key(in, &room)
                          : codec_get_key(in, &field_table[id].key, &room)};
        for (size_t part = 0; part < field_part_count(id); part++)
            entry.values[part] = wire_get(in);
        field_values_add_entry(values, in->arena, id, &entry);
    }
}

void codec_put_value(struct wire_out *out, const struct field_values *values, enum field_id id,
                     size_t *entry_count)
{
    struct cell cell = field_values_get(values, id);
    wire_put(out, fields_have(field_values_given(values), id) ? cell.quality + 1 : 0);
    if (!quality_has_value(cell.quality))
        return;
    if (field_table[id].kind == FIELD_HISTOGRAM)
        put_histogram(out, field_values_histogram(values, id));
    else if (field_table[id].kind == FIELD_BREAKDOWN)
        put_breakdown(out, field_values_breakdown(values, id), id, entry_count);
    else if (field_table[id].kind == FIELD_CHANGE)
        wire_put_near(out, cell.value, 0);
    else
        wire_put(out, cell.value);
}

void codec_get_value(struct wire_in *in, struct frame *frame, struct row *row, enum field_id id,
                     struct field_reading *reading)
{
    uint64_t mark = wire_get_up_to(in, QUALITY_DENIED + 1);
    if (mark == 0)
        return;
    struct field_values *values = row ? row_room_for(frame, row, id) : frame_machine_room(frame);
    struct cell cell = {0, (enum quality)(mark - 1)};
    if (quality_has_value(cell.quality)) {
        if (field_table[id].kind == FIELD_HISTOGRAM)
            get_histogram(in, values, id);
        else if (field_table[id].kind == FIELD_BREAKDOWN)
            get_breakdown(in, values, id, reading);
        else
            cell.value = field_table[id].kind == FIELD_CHANGE ? wire_get_near(in, 0) : wire_get(in);
    }
    field_values_set(values, id, cell);
}

/* For each row, whether an earlier one has the same process. The caller frees it. */
static bool *find_later_threads(const struct frame *frame)
{
    bool *later = mem_zeroed(codec_row_count(frame), sizeof *later);
    struct map seen = {0};
    for (size_t i = 0; i < codec_row_count(frame); i++) {
        const struct row *row = codec_row(frame, i);
        later[i] = row->process && !row_brings_process(row, &seen);
    }
    map_free(&seen);
    return later;
}

void codec_put_fields(struct wire_out *part, unsigned tag, const struct frame *frame,
                      size_t *entry_count)
{
    bool *later_threads = find_later_threads(frame);
    FIELD_FOREACH (id, fields_without(frame->fields, fields_of_kind(FIELD_TEXT))) {
        enum field_owner owner = field_table[id].owner;
        struct wire_out out = {0};
        wire_put(&out, id);
        wire_put(&out, frame->field_missed_ns ? frame->field_missed_ns[id] : 0);
        if (owner == OWNER_MACHINE)
            codec_put_value(&out, frame->machine, id, entry_count);
        for (size_t i = 0;
             owner != OWNER_MACHINE && owner != OWNER_ROW && i < codec_row_count(frame); i++) {
            bool repeated = owner == OWNER_PROCESS && later_threads[i];
            codec_put_value(&out, repeated ? NULL : row_values_of(codec_row(frame, i), id), id,
                            entry_count);
        }
        section_put(part, tag, &out);
    }
    free(later_threads);
}

void codec_get_field(struct wire_in *in, struct frame *frame, struct field_reading *reading)
{
    enum field_id id = codec_get_field_id(in, reading->numbering);
    if (id == FIELD_COUNT || field_table[id].kind == FIELD_TEXT)
        return;
    if (fields_have(reading->done, id) || !fields_have(frame->fields, id)) {
        wire_refuse(in, "a field is repeated, or is not one of its frame's");
        return;
    }
    fields_add(&reading->done, id);
    frame_set_missed_ns(frame, id, wire_get(in));
    if (field_table[id].owner == OWNER_ROW) /* its values are in the section of its kind */
        return;
    if (field_table[id].owner == OWNER_MACHINE) {
        codec_get_value(in, frame, NULL, id, reading);
        return;
    }
    for (size_t i = 0; i < codec_row_count(frame) && !in->fault; i++)
        codec_get_value(in, frame, codec_row(frame, i), id, reading);
}
