/* A parsed formula: steps for a stack machine. Private to the formula modules. */
#pragma once

#include "base/error.h"
#include "table/reading.h"

enum operation {
    PUSH_NUMBER,
    PUSH_EVENT,
    PUSH_CPU_TIME,     /* in units of `number` ns */
    PUSH_ELAPSED_TIME, /* likewise */
    PUSH_CPU_PERCENT,
    PUSH_FAULT_COUNT,
    PUSH_READING,
    APPLY_ADD,
    APPLY_SUBTRACT,
    APPLY_MULTIPLY,
    APPLY_DIVIDE,
    APPLY_SHARE, /* to the last `number` values */
};

struct step {
    enum operation operation;
    uint32_t event; /* index into the formula's events */
    double number;
    struct reading reading;
};

/* Bit N stands for a formula's event N. */
typedef uint64_t event_set;

struct formula_event {
    const char *name;
    event_set ratio; /* the events that share a ratio with it, itself included */
};

struct formula {
    VEC(struct step) steps;
    VEC(struct formula_event) events;
    bool uses_cpu_time; /* then its counts leave the idle task out, as CPU time does */
    struct arena arena;
};

/* Parses as much as forms a formula, and leaves *cursor after it and any blanks. */
struct formula *formula_parse_prefix(const char **cursor, const struct run_metric *metrics,
                                     size_t metric_count, struct error *error);
/* Whether the language itself gives this name a meaning. */
bool formula_is_keyword(const char *name);
/*
 * Makes a limit such as "1500/s" the plain rate that it reads as, and `measured` a rate too if it
 * is not. Sets *basis to what `measured` gained: "/s", "/cpu-s" or "". False if their bases differ.
 */
bool formula_match_rate_limit(struct formula *measured, struct formula *limit, const char **basis);
/* The value that a step before APPLY_ADD pushes. */
struct value formula_operand(const struct formula *formula, const struct step *step,
                             const struct frame *frame, const struct row *row);
/* Whether it is made of numbers alone. */
bool formula_is_constant(const struct formula *formula);
