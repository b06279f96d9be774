/*
 * The one table of columns behind the screen, text, JSON, CSV, sorting and help. In order: the id,
 * the name, the user, CPU time, its system part, each of the frame's events, the metrics, the
 * other fields of model/field.h, and the command line.
 */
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
    COLUMN_SYSTEM,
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
    enum field_id field; /* of COLUMN_FIELD and COLUMN_SYSTEM, like the next */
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

/* Overwrites `columns`. */
void columns_build(struct columns *columns, const struct frame *frame, const struct view *view);
/* The columns that the run's first frame will have. Release the result after freeing them. */
struct frame *columns_build_for_run(struct columns *columns, const struct run_info *run);
void columns_free(struct columns *columns);

/* The index for a name or title in any letter case, or -1 and a usage error. `error` may be NULL.
 */
int columns_find(const struct columns *columns, const char *name, struct error *error);
/* Whether one of the columns that every table has goes by this name. */
bool column_name_is_fixed(const char *name);
/* Checks -s before there is a frame. */
bool columns_check_sort(const struct run_info *run, const char *sort, struct error *error);

/* The fields that a view sorts by, filters by, or names in a metric. */
field_set view_fields(const struct view *view);

/* Empty for the id, the name and the user. Takes any row of the frame, a CPU's too. */
struct value columns_value(const struct columns *columns, size_t column, const struct row *row);
/* A value as that column shows it. */
struct units_text column_format_value(const struct column *column, struct value value, bool ascii);
/*
 * Appends a cell as people read it, safe and unpadded: "15526" or "×397"; "cc1 ← make" or
 * "server (3 threads)"; "83.0", "~24.1k" or "-".
 */
void columns_format(const struct columns *columns, size_t column, const struct table_row *row,
                    bool ascii, struct strbuf *out);
