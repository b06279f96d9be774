/*
 * One process as /proc shows it. Its CPU clock is asked first, and its files are read only if it
 * has run. Its own totals outlast its threads, so what those miss goes to a stand-in row.
 */
#pragma once

#include "collect/proc/threads.h"

struct polled_process {
    struct task *leader;
    struct task *stand_in; /* or NULL */
    struct proc_threads threads;
    uint64_t checked_ns;
    struct usage own, reaped; /* baselines */
    struct usage ahead;       /* by how much its threads' rows lead `own`, which is read first */
    struct usage newly_reaped;
    uint64_t launch_switches; /* all of a command's, if it has ended within its first interval */
    uint64_t resident_pages;
    uint64_t resident_ns; /* when that was read */
    int64_t resident_change;
    struct cell anon_bytes, anon_change_bytes; /* these four are read with `resident_pages` */
    struct cell fds, fd_limit;
    uint64_t fd_limit_ns; /* when that was last read */
    uint32_t thread_count;
    int io_fd; /* a launched command's file, for when it has ended; else negative */
    bool listed;
    bool newborn;   /* since the last scan */
    bool baselined; /* it was in the target when it was last read */
    bool covered;   /* the last scan accounts for its whole interval */
    bool ending;
    bool baseline_is_launch; /* it was last read while it was held */
    bool may_have_forked;    /* a thread of it that is in the target ran in the last interval */
    bool ignores_children;   /* so that they are never added to its totals */
    bool reaps_strangers;    /* a child from outside the target has just gone */
};

/* One look at a process: at its own files, and then at its threads'. */
struct process_poll {
    struct polled_process *process; /* NULL once it is done */
    struct thread_poll threads;
    struct usage added, newly_reaped; /* by its own files */
};

/* What the previous scan found. */
struct scan_outcome {
    bool comparable;       /* it left baselines */
    bool crowded;          /* it had very many rows */
    uint64_t thread_count; /* of the target, like the next */
    uint64_t process_count;
};

/* Clears `listed` if the process has gone. */
void process_poll_begin(struct process_poll *poll, struct polled_process *process,
                        struct context *context, struct interval *interval,
                        struct scan_outcome last);
/* Reads threads until it is done, or up to that instant. */
void process_poll_continue(struct process_poll *poll, uint64_t until_ns);
/* It has gone. */
void polled_process_end(struct polled_process *process, struct context *context,
                        struct interval *interval);
void polled_process_free(struct polled_process *process);

/* Whether the target's total is that of its processes. */
bool proc_sums_processes(const struct context *context);
/* Some task's work is in no row: marks the totals that are only the sum of rows from /proc. */
void proc_note_missed_rows(const struct context *context, struct interval *interval);
