/*
 * Splits one CPU's counts among tasks. The difference between two records of its group belongs to
 * the task that the later one names. An interval ends at the values of a read, and the first record
 * after that read names the task that was running across it.
 */
#pragma once

#include "collect/collection.h"
#include "collect/cpu_group.h"
#include "collect/governor.h"

struct cpu_lane {
    struct collection *collection;
    struct cpu_group group;
    struct governor governor;
    uint64_t timer_ns;
    bool cut_pending; /* the members' `at_cut` have yet to be charged */
    bool lost;        /* records are missing before the next one */
    bool broken;      /* the last read failed: the group must be opened again */
    uint64_t read_ns; /* just after the last read; 0 if the group has been disabled since */

    /* What the last record says of the task that is running now. */
    enum {
        RUNNING_UNKNOWN,
        RUNNING_SAME_TASK,
        RUNNING_NOT_IDLE
    } running;
    pid_t running_pid, running_tid;
};

typedef VEC(struct cpu_lane) lane_list; /* by CPU number */

#define OPEN_LANES_FOREACH(lane, lanes)                                                            \
    VEC_FOREACH (lane, lanes)                                                                      \
        if (lane->group.members.count)

/* The timer bounds the wait for the record after a read, and samples tasks under the governor. */
uint64_t cpu_lane_timer_ns(const struct collection *collection, bool governed);
void cpu_lane_adjust_timer(struct cpu_lane *lane);

void cpu_lane_on_record(struct cpu_lane *lane, const struct record *record);
void cpu_lane_read(struct cpu_lane *lane);
/* Lets the governor see a CPU that has gone quiet, and so writes no records. */
void cpu_lane_review(struct cpu_lane *lane);
/* No record has followed the read: charges the rest of the interval by what is known. */
void cpu_lane_give_up(struct cpu_lane *lane, struct ledger *ledger);
/* Adds the cell to each of this CPU's counts. */
void cpu_lane_mark(const struct cpu_lane *lane, struct ledger *ledger, struct cell mark);
