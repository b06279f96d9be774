/*
 * Which samples a profile view is made of, and what all views say about them. Views are pure
 * functions of a query. They borrow their text from its frames, and must not outlive those.
 */
#pragma once

#include "model/frame.h"

/* All zeroes lets everything through. */
struct profile_filter {
    /* With `by_task`, a sample passes if its task's id or its process_id is listed. */
    bool by_task;
    const uint64_t *task_ids;
    size_t task_id_count;
    const uint64_t *process_ids;
    size_t process_id_count;
    bool by_cpu;
    int32_t cpu;
    /*
     * Samples taken in hidden code are left out, and hidden callers are cut from the others. Every
     * wait is in the kernel, so off-cpu samples stay, and go to their innermost visible function.
     */
    bool hide_kernel;
    bool hide_user;
    /* Of an off-cpu profile, only the waits in one state. FIELD_WAIT_QUEUED includes throttling. */
    bool by_wait;
    enum field_id wait;
    bool splits_unnamed; /* functions without a symbol stay apart, where their starts are known */
};

struct profile_query {
    /* Oldest first. Only those that sampled the same event as the newest profile are used. */
    struct frame *const *frames;
    size_t frame_count;
    struct profile_filter filter;
};

/* One of two profiles that are compared. */
struct profile_side {
    struct profile_query query;
    double divisor; /* of its weights, such as a number of runs; 0 for the seconds sampled */
};

struct profile_totals {
    const struct profile_setup *setup; /* of the newest profile; NULL if no frame has one */
    uint64_t elapsed_ns;               /* the time sampled: the denominator of absolute rates */
    uint64_t samples;                  /* that passed the filter, like `weight` */
    uint64_t weight;                   /* the denominator of shares */
    uint64_t hidden_samples;           /* left out by hide_kernel and hide_user alone */
    uint64_t lost;                     /* of all tasks, like `throttled` */
    uint64_t throttled;
};

enum function_state {
    FUNCTION_NAMED,
    FUNCTION_UNKNOWN, /* all of an object's addresses that have no name, or one function's */
    FUNCTION_PENDING, /* all of those whose symbols are still loading */
};

struct profile_function {
    uint64_t key; /* the same in every view and at every refresh; never 0 */
    enum function_state state;
    bool inlined;       /* only in trees and lists of calls */
    const char *symbol; /* NULL unless named; untrusted, like the next two and the object's name */
    const char *signature; /* the whole name; without a symbol, "libz.so.1+0x3f40" or NULL */
    const char *label; /* to show: `symbol`, or `signature` if the view has others of that name */
    const struct profile_object *object; /* its `hint` says how to name unknown addresses */
};

/* The function, and the object, that a stack starts with in place of its lost outer frames. */
#define PROFILE_TRUNCATED_NAME "[truncated]"

/* With fewer samples than this, say that the shares are rough. */
#define PROFILE_ROUGH_SAMPLES 100

/* The rate achieved, per wall second. */
static inline double profile_samples_per_second(const struct profile_totals *totals)
{
    return totals->elapsed_ns ? (double)totals->samples * 1e9 / (double)totals->elapsed_ns : 0;
}

/* A wait is one sample, as it begins: its later intervals and its time queued have only weight. */
bool profile_is_empty(const struct profile_totals *totals);

/* From 0 to 1. */
double profile_share(const struct profile_totals *totals, uint64_t weight);
/* Events per wall second; for weights in ns, percent of one CPU (or of one waiting thread). */
double profile_rate(const struct profile_totals *totals, uint64_t weight);
/* Why a view with a setup has no samples, and what would give some; else NULL. */
const char *profile_why_empty(const struct profile_totals *totals);
