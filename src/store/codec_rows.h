/* The rows of the kinds that have no sections of their own, which is all but the CPUs. */
#pragma once

#include "store/codec_fields.h"

#define CODEC_ROW_LIMIT 65536 /* of one kind */

/* Within a kind's section. Each field has a section, so a reader can skip one that is new to it. */
enum rows_section {
    ROWS_KEYS = 1,
    ROWS_FIELD,
};

/* By the text that starts its section. ROW_KIND_LIMIT if there is none. */
enum row_kind_id codec_find_kind(const char *description);

/* Appends a section with this tag for each kind that has rows. */
void codec_put_rows(struct wire_out *part, unsigned tag, const struct frame *frame,
                    size_t *entry_count);
/* Reads one of those sections. It skips a kind that is not known here. */
void codec_get_rows(struct wire_in *in, struct frame *frame, struct field_reading *reading);

void codec_put_cell(struct wire_out *out, struct cell cell);
struct cell codec_get_cell(struct wire_in *in);
/* CPU time, and a count for each of the frame's events. */
void codec_put_row_counts(struct wire_out *out, const struct frame *frame, const struct row *row);
void codec_get_row_counts(struct wire_in *in, const struct frame *frame, struct row *row);
