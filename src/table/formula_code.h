/* A parsed formula: steps for a stack machine. Private to the formula modules. */
#pragma once

#include "table/formula.h"

enum operation {
    PUSH_NUMBER,
    PUSH_EVENT,
    PUSH_CPU_TIME,     /* in units of `number` ns */
    PUSH_ELAPSED_TIME, /* likewise */
    PUSH_CPU_PERCENT,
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
/* Whether it is made of numbers alone. */
bool formula_is_constant(const struct formula *formula);
