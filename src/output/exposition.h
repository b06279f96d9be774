/*
 * The running values behind the Prometheus file: for the whole target, each keyed row and a bounded
 * number of task groups. Counters only grow. A group that finds no room takes that of a quieter
 * one, or else is added to "others".
 */
#pragma once

#include "base/map.h"
#include "table/table.h"

#define EXPOSITION_GROUP_LIMIT 200
/* A group is left out after this long without activity, and forgotten after twice as long. */
#define EXPOSITION_QUIET_NS (3600 * NS_PER_S)

/* A metric, less the prefix of its scope. */
struct family {
    const char *name;
    const char *help;
    bool gauge; /* it holds the last interval's value, or none */
    /* The word of its one scope, "disk" or "task", if another scope may use the name otherwise. */
    const char *only_of;
};

/* A family with the labels that say what is measured. */
struct quantity {
    size_t family;
    const char *labels;   /* ready to print, like a subject's; "" for CPU time */
    bool has_quality;     /* CPU time and events do */
    enum quality quality; /* the worst in the last interval's total and task rows with a value */
};

enum scope {
    SCOPE_TOTAL,
    SCOPE_FIRST_KIND, /* there is one for each kind of row */
    SCOPE_TASK = SCOPE_FIRST_KIND + ROW_KIND_LIMIT,
    SCOPE_COUNT,
};

/* Whose values they are. */
struct subject {
    enum scope scope;
    bool is_group;
    char *labels;
    uint64_t active_ns;  /* the set's measured_ns when it last did something */
    uint64_t cpu_ns;     /* a group's CPU time in the interval that is being added */
    VEC(double) amounts; /* by quantity; NaN, or absent, without a value */
};

/* All zeroes is an empty one. */
struct exposition {
    uint64_t measured_ns;
    VEC(struct family) families;
    VEC(struct quantity) quantities; /* CPU time first */
    VEC(struct subject) subjects;
    struct map family_index, quantity_index, subject_index;
    struct map applicants; /* groups that have found no room */
    size_t group_count, event_count;
    size_t key_counts[FIELD_COUNT]; /* quantities for the keys of each breakdown */
    size_t keyed_count[ROW_KIND_LIMIT];
    struct arena arena;
};

/* Groups are cgroups or users where the view says so, else names; its `top` limits their number. */
void exposition_add(struct exposition *set, const struct frame *frame, const struct view *view);
void exposition_free(struct exposition *set);

/* Appends key="value", after a comma if `labels` is not empty. The value may be untrusted. */
void exposition_append_label(struct strbuf *labels, const char *key, const char *value);
