/* What is kept of a process's threads from scan to scan, and during one. */
#pragma once

#include "collect/context.h"

struct polled_thread {
    struct task *task;
    struct usage baseline;
    uint64_t read_ns;
    uint64_t state_ns; /* when `state` was read */
    uint64_t sleeps, runs;
    uint64_t runq_credit_ns;
    int last_cpu;
    uint64_t strayed_ns; /* the end of the last interval in which it was seen outside -C */
    bool was_ready;      /* at the read before, whose lag this one makes up */
    char state;
    bool listed;
    bool was_active; /* at its last read */
    bool in_cgroup;  /* likewise, where the target's cgroup splits processes */
    bool has_worked; /* in measured time */
    bool ending;
    bool newborn;                  /* its last read was its first */
    bool stray;                    /* under -t, a chosen thread may have started it */
    bool moved_lately;             /* between CPUs, since the last read before its last run */
    bool refreshed, was_refreshed; /* by tickless_refresh, in this scan and in the one before */
    bool behind;                   /* its CPU time was up to a second old at its last read */
    bool runs_are_switches;        /* the kernel's two counts have kept step */
};

struct proc_threads {
    VEC(struct polled_thread) threads; /* by tid */
    uint64_t clock_ns;                 /* the process's, just before they were last read */
    uint64_t ended_ns;                 /* at least this much of it is that of ended threads */
    bool waiting;                      /* one was ready to run, or waiting for a disk */
};

/* One look at a process's threads, which may take several calls. */
struct thread_poll {
    struct context *context;
    struct interval *interval;
    pid_t pid;
    struct proc_stat stat; /* of the process, read first, like its CPU clock */
    uint64_t clock_ns;
    uint64_t checked_ns; /* when the process was last looked at */
    bool measured;       /* else it only takes baselines */
    bool crowded;        /* read less of threads that did little */
    bool thorough;       /* also look whether threads that did not run are waiting to */

    enum {
        POLL_NOT_BEGUN,
        POLL_LIKELY, /* the known threads that are likely to have run */
        POLL_LISTED, /* all of `tids`, since those were not the only ones */
    } stage;
    size_t known_count; /* at the start; these are in order, and new ones follow */
    pid_list tids;
    size_t next; /* among the stage's threads */

    struct usage added;  /* by all the threads that were read */
    bool lagging;        /* one is running, and the interval is too short to hide that */
    bool refreshed_late; /* one's CPU time was brought up to date after `clock_ns` was read */
    int64_t unbilled_ns; /* what the rows have beyond the account, on CPUs without a tick */
    bool missed;         /* one has ended unread */
};
