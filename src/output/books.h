/*
 * Running totals behind the Prometheus file: for the whole target, each CPU and a bounded number of
 * task groups. They only grow. A group that finds no room is added to the row "others".
 */
#pragma once

#include "base/map.h"
#include "table/table.h"

#define BOOKS_GROUP_LIMIT 200
/* A group is left out after this long without activity, and forgotten after twice as long. */
#define BOOKS_QUIET_NS (3600 * NS_PER_S)

/* What a quantity measures; its totals are in that base unit. */
enum measure {
    MEASURE_CPU_TIME,
    MEASURE_EVENTS,
    MEASURE_SECONDS,
    MEASURE_JOULES,
    MEASURE_BYTES,
    MEASURE_LEVEL, /* the last reading, not a total */
    MEASURE_COUNT,
};

struct quantity {
    enum measure measure;
    char *labels;         /* ready to print, like an account's; "" for CPU time */
    enum quality quality; /* the worst in the last interval's total and task rows with a value */
};

enum scope {
    SCOPE_TOTAL,
    SCOPE_CPU,
    SCOPE_TASK,
    SCOPE_COUNT,
};

struct account {
    enum scope scope;
    bool is_group;
    char *labels;
    uint64_t active_ns;  /* the books' measured_ns when it last did something */
    VEC(double) amounts; /* by quantity; NaN, or absent, until one has a value */
};

/* All zeroes are empty books. */
struct books {
    uint64_t measured_ns;
    VEC(struct quantity) quantities; /* CPU time, then at most FRAME_EVENT_LIMIT events */
    VEC(struct account) accounts;
    struct map account_of_labels;
    size_t group_count;
};

/* Groups are cgroups or users where the view says so, else names; its `top` limits their number. */
void books_add(struct books *books, const struct frame *frame, const struct view *view);
void books_free(struct books *books);

/* Appends key="value", after a comma if `labels` is not empty. The value may be untrusted. */
void books_append_label(struct strbuf *labels, const char *key, const char *value);
