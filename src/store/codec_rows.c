#include "store/codec_rows.h"

#include <string.h>

#include "model/keyed_rows.h"
#include "store/codec_keys.h"
#include "store/section.h"

void codec_put_cell(struct wire_out *out, struct cell cell)
{
    wire_put(out, cell.quality);
    if (quality_has_value(cell.quality))
        wire_put(out, cell.value);
}

struct cell codec_get_cell(struct wire_in *in)
{
    enum quality quality = (enum quality)wire_get_up_to(in, QUALITY_DENIED);
    return (struct cell){quality_has_value(quality) ? wire_get(in) : 0, quality};
}

void codec_put_row_counts(struct wire_out *out, const struct frame *frame, const struct row *row)
{
    codec_put_cell(out, row->cpu_ns);
    for (size_t event = 0; event < frame->event_count; event++)
        codec_put_cell(out, row->counts[event]);
}

void codec_get_row_counts(struct wire_in *in, const struct frame *frame, struct row *row)
{
    row->cpu_ns = codec_get_cell(in);
    for (size_t event = 0; event < frame->event_count; event++)
        row->counts[event] = codec_get_cell(in);
}

/* "disks by text". A kind of the same name with another key is another kind. */
static void describe_kind(struct strbuf *out, enum row_kind_id kind)
{
    const struct row_kind *declared = &row_kind_table[kind];
    strbuf_printf(out, "%s%s by ", declared->name, declared->has_counts ? " with counts" : "");
    codec_describe_key(out, &declared->key);
}

static void put_kind(struct wire_out *out, const struct frame *frame, enum row_kind_id kind,
                     size_t *entry_count)
{
    const struct keyed_rows *rows = &frame->keyed[kind];
    struct wire_out section = {0};
    wire_put_count(&section, rows->count, CODEC_ROW_LIMIT, "too many rows of one kind");
    VEC_FOREACH (row, rows) {
        codec_put_key(&section, &row_kind_table[kind].key, row->key);
        wire_put(&section, row->offline);
        if (row_kind_table[kind].has_counts)
            codec_put_row_counts(&section, frame, &row->row);
    }
    section_put(out, ROWS_KEYS, &section);
    FIELD_FOREACH (id, fields_common(row_kind_fields(kind), frame->fields)) {
        wire_put(&section, id);
        VEC_FOREACH (row, rows)
            codec_put_value(&section, row->row.fields, id, entry_count);
        section_put(out, ROWS_FIELD, &section);
    }
}

void codec_put_rows(struct wire_out *part, unsigned tag, const struct frame *frame,
                    size_t *entry_count)
{
    for (enum row_kind_id kind = 0; row_kind_exists(kind); kind++) {
        if (kind == ROWS_OF_CPUS || frame->keyed[kind].count == 0)
            continue;
        struct strbuf description = {0};
        struct wire_out out = {0};
        describe_kind(&description, kind);
        wire_put_text(&out, strbuf_text(&description), WIRE_NAME_LIMIT);
        put_kind(&out, frame, kind, entry_count);
        section_put(part, tag, &out);
        strbuf_free(&description);
    }
}

enum row_kind_id codec_find_kind(const char *description)
{
    enum row_kind_id found = ROW_KIND_LIMIT;
    struct strbuf known = {0};
    for (enum row_kind_id kind = 0; row_kind_exists(kind); kind++) {
        strbuf_clear(&known);
        describe_kind(&known, kind);
        if (kind != ROWS_OF_CPUS && strcmp(strbuf_text(&known), description) == 0)
            found = kind;
    }
    strbuf_free(&known);
    return found;
}

static void get_keys(struct wire_in *in, struct frame *frame, enum row_kind_id kind)
{
    if (frame->keyed[kind].count)
        wire_refuse(in, "a kind of row is repeated");
    for (size_t left = wire_get_count(in, CODEC_ROW_LIMIT); left > 0 && !in->fault; left--) {
        struct key_room room;
        struct keyed_row *row =
            frame_add_row(frame, kind, codec_get_key(in, &row_kind_table[kind].key, &room));
        row->offline = wire_get_up_to(in, 1);
        if (row_kind_table[kind].has_counts)
            codec_get_row_counts(in, frame, &row->row);
    }
}

/* `unread` holds the kind's fields that have not had their section yet. */
static void get_field(struct wire_in *in, struct frame *frame, enum row_kind_id kind,
                      field_set *unread, struct field_reading *reading)
{
    enum field_id id = codec_get_field_id(in, reading->numbering);
    if (id == FIELD_COUNT || !fields_have(*unread, id))
        return;
    fields_remove(unread, id);
    for (size_t i = 0; i < frame->keyed[kind].count && !in->fault; i++)
        codec_get_value(in, frame, &frame->keyed[kind].items[i].row, id, reading);
}

void codec_get_rows(struct wire_in *in, struct frame *frame, struct field_reading *reading)
{
    enum row_kind_id kind = codec_find_kind(wire_get_required_text(in, WIRE_NAME_LIMIT));
    if (kind == ROW_KIND_LIMIT)
        return;
    field_set unread = fields_common(row_kind_fields(kind), frame->fields);
    struct wire_in section;
    for (uint64_t tag; section_open(in, &tag, &section); section_close(in, &section)) {
        if (tag == ROWS_KEYS)
            get_keys(&section, frame, kind);
        else if (tag == ROWS_FIELD)
            get_field(&section, frame, kind, &unread, reading);
    }
    keyed_rows_sort(frame, kind); /* long names are cut, which can make keys equal */
}
