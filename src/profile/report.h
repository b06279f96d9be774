/* Ranked lists of a profile: flat, around one function, and inside one function. */
#pragma once

#include "profile/query.h"

enum profile_grouping {
    PROFILE_BY_FUNCTION,
    PROFILE_BY_OBJECT,
    PROFILE_BY_THREAD,
};

struct profile_entry {
    uint64_t key;                     /* the function's key, the object's id or the task's id */
    struct profile_function function; /* by object, only `object` is set; by thread, nothing */
    const struct task_info *task;     /* by thread only */
    uint64_t samples;                 /* taken in it, like `weight` */
    uint64_t weight;
    uint64_t inclusive_weight; /* of the stacks that hold it, each once however it recurses */
};

struct profile_report {
    struct profile_totals totals;
    /* Heaviest first. With call graphs, those that only ever call come last, with no samples. */
    VEC(struct profile_entry) entries;
};

/* Every build function overwrites its result, which must then be freed. */
void profile_report_build(struct profile_report *report, const struct profile_query *query,
                          enum profile_grouping grouping);
void profile_report_sort_inclusive(struct profile_report *report);
void profile_report_free(struct profile_report *report);

/* A direct caller or callee, perhaps inlined, with the stacks that hold that call, each counted
 * once. */
struct profile_call {
    struct profile_function function;
    uint64_t samples;
    uint64_t weight;
};

typedef VEC(struct profile_call) profile_call_list;

struct profile_calls {
    struct profile_totals totals;
    struct profile_entry focus;         /* all zeroes if no sample holds the function */
    profile_call_list callers, callees; /* heaviest first */
};

void profile_calls_build(struct profile_calls *calls, const struct profile_query *query,
                         uint64_t function_key);
void profile_calls_free(struct profile_calls *calls);

struct profile_spot {
    uint64_t offset; /* in the object */
    uint64_t samples;
    uint64_t weight;
};

/* Where in one function its own samples fell, but for those that a long sum has pooled. */
struct profile_spots {
    struct profile_totals totals;
    struct profile_entry focus;     /* all zeroes if no sample holds the function */
    uint64_t anchor_offset;         /* in the function, for symbols_annotate: its hottest spot */
    VEC(struct profile_spot) spots; /* by offset */
};

void profile_spots_build(struct profile_spots *spots, const struct profile_query *query,
                         uint64_t function_key);
/* The weight of the `size` bytes from `offset` on: that of one line of a listing. */
uint64_t profile_spots_weight(const struct profile_spots *spots, uint64_t offset, uint64_t size);
void profile_spots_free(struct profile_spots *spots);
