/* A number as it is shown: a rate, a total or a formula's result, or why there is none. */
#pragma once

#include "base/units.h"
#include "model/frame.h"

struct value {
    double number;        /* finite; 0 where the quality says that there is none */
    enum quality quality; /* the worst of all that went into it */
    const char *why;      /* never NULL for an empty value; lives as long as the frame */
};

static inline bool value_is_known(struct value value)
{
    return quality_has_value(value.quality);
}

static inline struct value value_none(const char *why)
{
    return (struct value){.quality = QUALITY_NOT_COUNTED, .why = why};
}

/* An inexact zero: none was seen, and there may have been a few. */
#define VALUE_NONE_SEEN '.'

/* "~" for a scaled or estimated value, else "". */
const char *value_mark(enum quality quality);
/* The value's digits behind its mark, VALUE_NONE_SEEN or "-". */
struct units_text value_marked(struct value value, struct units_text digits);
/* "39.2k", "~39.2k" or "-". */
struct units_text value_compact(struct value value);

/* An event's count in its unit; for a level event, its reading. */
struct value value_total(const struct frame *frame, const struct row *row, size_t event);
/* The same less the idle task's part: exact for the total, estimated for a CPU. */
struct value value_busy_total(const struct frame *frame, const struct row *row, size_t event);
/* The total per wall second, and the busy total per second on CPU. A level event has neither. */
struct value value_rate(const struct frame *frame, const struct row *row, size_t event);
struct value value_cpu_rate(const struct frame *frame, const struct row *row, size_t event);
struct value value_of_cell(struct cell cell);
/* A row's cpu_ns, or any other time, as a percentage of one CPU. */
struct value value_percent(const struct frame *frame, struct cell time_ns);
struct value value_spawn_rate(const struct frame *frame);
