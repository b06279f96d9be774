/* Fields on the wire. The run declares them by name, and frames go by their place in that list. */
#pragma once

#include "model/frame.h"
#include "store/wire.h"

#define CODEC_FIELD_LIMIT 1024
#define CODEC_BREAKDOWN_LIMIT 2097152 /* entries in a frame */

_Static_assert(FIELD_COUNT <= CODEC_FIELD_LIMIT, "a recording declares every field");

/* What a recording's numbers for fields mean. All zeroes stands for this program's own. */
struct field_numbering {
    bool declared;
    size_t count;
    uint16_t ids[CODEC_FIELD_LIMIT]; /* FIELD_COUNT for one that is not known here */
    field_set joined_keys;           /* those with keys for codec_get_joined_key */
};

/* `out` borrows texts from `arena`. */
void codec_put_declarations(struct wire_out *out, struct arena *arena);
void codec_get_declarations(struct wire_in *in, struct field_numbering *numbering);

/* FIELD_COUNT for one that is not known. */
enum field_id codec_get_field_id(struct wire_in *in, const struct field_numbering *numbering);
void codec_put_field_set(struct wire_out *out, field_set fields);
/* Leaves out those that are not known. */
field_set codec_get_field_set(struct wire_in *in, const struct field_numbering *numbering);

/* The frame's rows in wire order: total, idle, unattributed, the CPUs, the tasks. */
size_t codec_row_count(const struct frame *frame);
struct row *codec_row(const struct frame *frame, size_t place);

/* Appends a section with this tag for each field of the frame. Adds to the count of entries. */
void codec_put_fields(struct wire_out *part, unsigned tag, const struct frame *frame,
                      size_t *entry_count);

struct field_reading {
    const struct field_numbering *numbering;
    field_set done;
    size_t entry_count; /* of all breakdowns */
};

/* Reads one of those sections into a frame that has all its rows. */
void codec_get_field(struct wire_in *in, struct frame *frame, struct field_reading *reading);

/* One row's value of a field, or that it has none. `row` is NULL for the machine. */
void codec_put_value(struct wire_out *out, const struct field_values *values, enum field_id id,
                     size_t *entry_count);
void codec_get_value(struct wire_in *in, struct frame *frame, struct row *row, enum field_id id,
                     struct field_reading *reading);
