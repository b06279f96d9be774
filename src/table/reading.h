/* A number that can be read off a field: its amount, its rate, a percentile, one of its parts. */
#pragma once

#include "model/histogram.h"
#include "table/value.h"

enum reading_form {
    READING_AMOUNT, /* of a histogram, its count; of a breakdown, the total of one part */
    READING_PER_SECOND,
    READING_PERCENT,
    READING_PERCENTILE,
    READING_MEAN,
};

struct reading {
    enum field_id field;
    enum reading_form form;
    unsigned detail; /* which part, or which percentile */
    /* It was named by a bare name that the machine has too: see reading_resolve. */
    bool or_machine;
    /*
     * It reads the row of `kind` that has this borrowed name. Without a name it reads the sum of
     * the rows that are not stacked, or of a percentage the largest.
     */
    bool of_kind;
    enum row_kind_id kind;
    const char *row_name;
    size_t row_name_length;
};

/* The percentiles that a histogram is summed up by. Ends with 0. */
extern const unsigned reading_percentiles[];

/* By its name in JSON and formulas, in any letter case: "runq_ns", "runq%", "syscalls.errors". */
bool reading_find(const char *name, struct reading *reading);
/* What the field's column holds. */
struct reading reading_shown(enum field_id id);
/* Whether it is a sum over the frame's time, and not a level, share or extreme. */
bool reading_grows_with_time(struct reading reading);
field_set reading_fields(struct reading reading);
/*
 * Chooses between a task's field and the machine's of the same name. A task's row has its own, if
 * the frame does. The total has the tasks' sum if that is exact, and else the machine's.
 */
struct reading reading_resolve(struct reading reading, const struct frame *frame,
                               const struct row *row);
/* A field of the machine ignores the row, and so does a reading `of_kind`. */
struct value reading_value(struct reading reading, const struct frame *frame,
                           const struct row *row);

/* For a reading of the form READING_PERCENTILE. */
struct percentile reading_percentile(struct reading reading, const struct frame *frame,
                                     const struct row *row);

/* In the field's unit: a load of 0.25, a change of -4096. */
struct value value_of_field(const struct frame *frame, const struct row *row, enum field_id id);
/* As it is shown: a percentage, a rate or the amount. */
struct value value_shown(const struct frame *frame, const struct row *row, enum field_id id);
