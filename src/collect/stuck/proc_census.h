/*
 * Fills the census from /proc, where no source does. Every thread is read once. After that only
 * those that ran are, and a few others in turn.
 */
#pragma once

#include "collect/context.h"
#include "collect/stuck/task_clocks.h"

struct task_id {
    pid_t pid, tid;
};

/* All zeroes is one that has not begun. */
struct proc_census {
    pid_list processes; /* whose threads are yet to be listed in this round */
    VEC(struct task_id) threads;
    size_t turn; /* a place in the census's map */
    struct task_clocks *clocks, *next_clocks;
    uint64_t compared_ns;
};

void proc_census_free(struct proc_census *reader);
void proc_census_begin(struct proc_census *reader, struct context *context,
                       const struct interval *interval);
/* Does a few ms of the round. Returns when to call it again, or SOURCE_SETTLED. */
uint64_t proc_census_continue(struct proc_census *reader, struct context *context);
/* Reads one thread now, unless this round has. */
void proc_census_read(struct proc_census *reader, struct context *context, struct task_id id);
