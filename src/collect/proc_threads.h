/* The threads of one process as /proc shows them, each with its baseline. */
#pragma once

#include "collect/usage.h"

struct polled_thread {
    struct task *task;
    struct usage baseline;
    bool listed;
    bool has_worked; /* in measured time */
};

struct proc_threads {
    VEC(struct polled_thread) threads; /* by tid */
    uint64_t clock_ns;                 /* the process's, just before they were last read */
    uint64_t ended_at_most_ns;         /* the part of it that no listed thread accounted for */
};

/*
 * Reads the threads that have run, and adds what they did to the ledger. Without `measured` it only
 * takes baselines; with it, a thread that is new has done everything within the interval.
 * `clock_ns` is the process's CPU clock, just read.
 */
void proc_threads_poll(struct proc_threads *known, struct collection *collection, pid_t pid,
                       uint64_t clock_ns, bool measured, struct ledger *ledger);
/* The process has gone. */
void proc_threads_end(struct proc_threads *known, struct collection *collection,
                      struct ledger *ledger);
/* After a failed read of /proc: remarks on it, unless the task had simply gone. */
void proc_threads_note_failure(const struct collection *collection, struct ledger *ledger);
void proc_threads_free(struct proc_threads *known);
