/* A measurement against its baseline: how each quantity changed, and who and what changed most. */
#pragma once

#include "compare/statistics.h"
#include "compare/task_changes.h"

/* The chance of any false verdict in a whole comparison. */
#define COMPARISON_RISK 0.05
/* With fewer stretches of time than this, a side tells nothing of its spread. */
#define COMPARISON_LEAST_STRETCHES 4

struct compared {
    const struct quantity *quantity;
    struct value before, after;
    struct change change;
    bool per_second; /* its values are rates */
    const char *why; /* there is no change, or no interval; else NULL */
};

struct comparison {
    struct sides sides;
    enum basis basis;
    size_t before_count, after_count; /* of the runs, or intervals, that it rests on */
    quantity_list quantities;
    VEC(struct compared) values;
    struct task_changes tasks;
    struct profile_diff functions;
    VEC(const char *) notes; /* what else differs between the sides; untrusted */
    size_t sharing_count;    /* of the events and metrics that share a part of the risk */
    struct arena arena;
};

/* Overwrites `comparison`. `view` chooses and groups the tasks. */
void comparison_build(struct comparison *comparison, const struct sides *sides,
                      const struct view *view);
void comparison_free(struct comparison *comparison);

/* The line for any quantity: the listed one of the same key, or else one more like them. */
struct compared comparison_judge(const struct comparison *comparison,
                                 const struct quantity *quantity);
