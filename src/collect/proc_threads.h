/* The threads of one process as /proc shows them, each with its baseline. */
#pragma once

#include "collect/usage.h"

struct polled_thread {
    struct task *task;
    struct usage baseline;
    bool listed;
};

struct proc_threads {
    VEC(struct polled_thread) threads; /* by tid */
};

/*
 * Reads the threads that have run, and adds what they did to the ledger. Without `measured` it only
 * takes baselines; with it, a thread that is new has done everything within the interval.
 */
void proc_threads_poll(struct proc_threads *known, struct collection *collection, pid_t pid,
                       bool measured, struct ledger *ledger);
/* The process has gone. */
void proc_threads_end(struct proc_threads *known, struct collection *collection,
                      struct ledger *ledger);
void proc_threads_free(struct proc_threads *known);
