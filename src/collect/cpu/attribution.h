/*
 * Splits one CPU's counts among tasks. The difference between two records of its group belongs to
 * the task that the later one names. An interval ends at the values of a read, and the first record
 * after that read names the task that was running across it.
 */
#pragma once

#include "collect/context.h"
#include "collect/cpu/exposure.h"
#include "collect/cpu/governor.h"
#include "collect/cpu/group.h"

struct cpu_attribution {
    struct context *context;
    struct exposure_pair *exposures; /* the source's; NULL while every event counts all the time */
    struct cpu_group group;
    struct governor governor;
    uint64_t timer_ns;
    bool resting; /* the timer is off until the next read */
    bool untimed; /* it has been off since the last record */
    bool idle_at_cut;
    bool cut_pending;   /* the members' `at_cut` have yet to be charged */
    bool lost;          /* records are missing before the next one */
    uint64_t record_ns; /* of the last record */
    bool broken;        /* the last read failed: the group must be opened again */
    uint64_t read_ns;   /* just after the last read; 0 if the group has been disabled since */

    /* What the last record says of the task that is running now. */
    enum {
        RUNNING_UNKNOWN,
        RUNNING_SAME_TASK,
        RUNNING_NOT_IDLE
    } running;
    pid_t running_pid, running_tid;
};

typedef VEC(struct cpu_attribution) attribution_list; /* by CPU number */

#define OPEN_CPUS_FOREACH(split, cpus)                                                             \
    VEC_FOREACH (split, cpus)                                                                      \
        if (split->group.members.count)

/* The timer bounds the wait for the record after a read, and samples tasks under the governor. */
uint64_t attribution_timer_ns(const struct context *context, bool governed);
void attribution_adjust_timer(struct cpu_attribution *split);

/* A timer wakes an idle CPU and interrupts a tickless one, so there it runs only after a read. */
void attribution_rest_timer(struct cpu_attribution *split);
void attribution_wake_timer(struct cpu_attribution *split);

void attribution_on_record(struct cpu_attribution *split, const struct record *record);
void attribution_read(struct cpu_attribution *split);
/* Lets the governor see a CPU that has gone quiet, and so writes no records. */
void attribution_review(struct cpu_attribution *split);
/* No record has followed the read: charges the rest of the interval by what is known. */
void attribution_give_up(struct cpu_attribution *split, struct interval *interval, bool overdue);
/* Adds the cell to each of this CPU's counts. */
void attribution_mark(const struct cpu_attribution *split, struct interval *interval,
                      struct cell mark);
