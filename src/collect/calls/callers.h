/* One uprobe's hits by thread, from the kernel's totals to an interval's counts. */
#pragma once

#include "collect/calls/duty.h"
#include "collect/calls/tally.h"
#include "collect/context.h"

struct caller_cpu {
    uint32_t cpu;
    uint64_t total; /* in the tally, as last read */
    uint64_t open_hits, closed_hits;
};

struct caller {
    uint32_t pid, tid;
    VEC(struct caller_cpu) cpus;
    uint64_t open_hits, open_cpu_ns; /* while the probe was in place in the open interval */
    uint64_t closed_hits;
    struct duty_window pace; /* from the last interval in which the probe was in place */
    bool short_lived;        /* it stands for the others that fell between the windows */
    uint64_t new_hits;       /* at the last read */
    bool is_new;             /* likewise */
};

/* Set `context` and open the tally. */
struct callers {
    struct context *context;
    struct tally tally;
    pid_t ignored_pid;
    struct map by_id;
    uint64_t open_present_ns, open_absent_ns; /* the probe's time in place, and away */
    uint64_t closed_present_ns, closed_absent_ns;
    bool read_failed, closed_read_failed;
    /* The thread with most hits. The time that it waits for a CPU cannot pay for them. */
    struct {
        uint32_t tid;
        uint64_t runq_ns, read_ns;
        double queued_share;
    } busiest;
};

/*
 * Reads the tally. Unless `counts`, the new hits are dropped. Returns how many of them held up the
 * thread that had most.
 */
uint64_t callers_read(struct callers *callers, bool counts);
void callers_add_cpu_ns(struct callers *callers, const struct task *task, uint64_t cpu_ns);
/* What was read so far is the closed interval's. */
void callers_close_interval(struct callers *callers);
/* Adds the rows of the target's callers, once the interval's births are known. */
void callers_add_rows(struct callers *callers, struct interval *interval);

struct call_counts {
    struct cell total;
    bool may_be_short; /* see duty_estimate */
};

/*
 * The closed interval's calls, once its rows have their CPU time. They also go to that slot of the
 * rows and the CPUs, unless it is SLOT_LIMIT.
 */
struct call_counts callers_count(struct callers *callers, struct interval *interval, size_t slot,
                                 uint64_t hit_ns);
void callers_free(struct callers *callers);
