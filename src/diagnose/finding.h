/* A finding: what is wrong with one row of a table, as numbers and names. wording.h says it. */
#pragma once

#include "model/field.h"

enum cause {
    CAUSE_DISK,
    CAUSE_CPU_QUOTA,
    CAUSE_CPU_CONTENTION,
    CAUSE_ASLEEP, /* on a lock, input, a timer or a child, as idle tasks are too; or stopped */
    CAUSE_MEMORY_GROWTH,
    CAUSE_COUNT,
};

/* Who had the CPU for most of a wait. */
struct culprit {
    const char *name; /* NULL if no task and no CPU stands out */
    int cpu;          /* -1 if that task was in the way on several CPUs */
    bool with_others; /* the CPU stands out, and the task was only its largest user */
};

/* Its text is untrusted, and borrowed from the frame. A rule sets only what its cause has. */
struct finding {
    enum cause cause;

    /* Of every wait. */
    double lost_pct; /* of one thread's time, or of the busy time of several */
    bool of_one_thread;
    bool exact;

    enum field_id state;          /* of a sleep: which FIELD_WAIT_* */
    const char *call;             /* that most of a sleep or a disk wait was in; or NULL */
    struct culprit culprit;       /* of contention */
    double throttled_periods_pct; /* of contention that may really be the quota; else 0 */
    double quota_cpus;            /* 0 if unknown */
    double growth_bytes_per_s;
};
