/* How frames are turned into a table. All zeroes is the default: processes, busiest first. */
#pragma once

#include "base/error.h"
#include "model/run.h"

enum group_by {
    GROUP_BY_PROCESS,
    GROUP_BY_THREAD,
    GROUP_BY_NAME,
    GROUP_BY_USER,
    GROUP_BY_CGROUP,
    GROUP_BY_COUNT,
};

/* Only the tasks behind one row of another table. */
struct view_zoom {
    bool active;
    enum group_by group_by; /* of that table */
    uint64_t key;           /* of that row */
};

/* Its pointers are borrowed. */
struct view {
    enum group_by group_by;
    const char *sort;   /* as columns_find takes it; NULL, or a column that is gone, for CPU time */
    bool reverse;       /* numbers go down and ids and text go up, unless this is set */
    const char *filter; /* part of a name in any letter case, or a whole pid or tid; or NULL */
    bool filter_commands;        /* the filter also matches within command lines */
    bool tree;                   /* processes and threads go under their parents */
    const struct map *collapsed; /* keys of the tree's rows whose branches are folded; or NULL */
    field_set fields;            /* have columns even where the frame lacks them */
    size_t top;                  /* at most this many task rows; 0 for all */
    struct view_zoom zoom;
    bool show_idle;                   /* also list tasks that did nothing */
    bool totals;                      /* counts and CPU time, not rates */
    bool per_cpu_second;              /* rates per second on CPU, not per wall second */
    const struct run_metric *metrics; /* derived columns; each may name those before it */
    size_t metric_count;
};

/* "process", "thread", "name", "user" or "cgroup". */
const char *group_by_word(enum group_by group_by);
bool group_by_parse(const char *word, enum group_by *group_by, struct error *error);
