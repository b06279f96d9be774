/* What a column is. table/column.h builds the list of them. */
#pragma once

#include "base/text.h"
#include "table/formula.h"
#include "table/reading.h"
#include "table/row.h"

#define COLUMN_NUMBER_WIDTH 6 /* "~39.2k" */
#define COLUMN_DURATION_WIDTH 7

enum column_kind {
    COLUMN_ID,
    COLUMN_NAME,
    COLUMN_USER,
    COLUMN_CPU,
    COLUMN_EVENT,
    COLUMN_METRIC,
    COLUMN_FIELD,
    COLUMN_COMMAND,
};

/* Its text is untrusted, since events and metrics can come from a recording. */
struct column {
    const char *name;  /* stable: "pid", "name", "user", "cpu", "sys", an event's or metric's */
    const char *title; /* "CPU%", "FAULTS/s", "ENERGY-PKG W" */
    const char
        *unit; /* of its values in this view: "%", "/s", "/cpu-s", "W", "ns", "B", "B/s" or "" */
    const char *help; /* one line */
    size_t width;     /* cells for the title and any value; for text, the least that is useful */
    enum column_kind kind;
    enum text_align align;
    bool secondary;      /* the first to go where room is short */
    int event;           /* its index in the frame, or -1 */
    enum field_id field; /* of COLUMN_FIELD, like the next */
    struct reading reading;
    field_set needs; /* what must be read for it to have values */
    struct formula *formula;
    /* NULL but for the id, the name, the user and the command. */
    void (*describe)(const struct table_row *row, bool ascii, struct strbuf *out);
    /* NULL for those four. */
    struct value (*get)(const struct column *column, const struct frame *frame,
                        const struct row *row);
};

struct columns {
    VEC(struct column) list;
    const struct frame *frame; /* borrowed */
    struct arena arena;
};
