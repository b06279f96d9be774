/*
 * The one budget for what ratetop's defaults cost the watched tasks. A source writes down what its
 * expenses would have cost one CPU in a window of time, and the budget says which of them may go
 * on. What the user has asked for is not limited: a probe, a chosen target's counters, --exact.
 */
#pragma once

#include "base/common.h"

/* What can be dropped under load. The later ones are dropped first. */
enum expense {
    EXPENSE_SWITCH_RECORDS, /* the cpu source's record of each switch */
    EXPENSE_FOLLOWED_TASKS, /* the task source's events on tasks that nobody chose */
    EXPENSE_MIGRATIONS,     /* the bpf source's report of each migration */
    EXPENSE_THREADS,        /* its records and reports for each new thread */
    EXPENSE_WAITS,          /* its automatic probes */
    EXPENSE_SYSCALLS,
    EXPENSE_NET,
    EXPENSE_COUNTER_READS, /* its reads of the counters at each switch */
    EXPENSE_QUEUE_CHECKS,  /* its hook on wake-ups that checks waits for a CPU */
    EXPENSE_FAULTS,        /* its hook on each page fault */
    EXPENSE_WAKEUP_FLAGS,  /* its hook on wake-ups that spares ratetop a walk of all tasks */
    EXPENSE_COUNT,
};

typedef unsigned expense_set;

#define EXPENSE_BIT(expense) (1U << (expense))

/* What holds for a whole run. */
struct budget {
    bool strict;        /* 1% of each CPU, for a screen or a recorder; other runs have 3.6% */
    bool exact;         /* --exact */
    unsigned sample_hz; /* of a profile that nobody asked for, or 0 */
};

struct bill {
    struct budget budget;
    uint64_t elapsed_ns;
    uint64_t standing_ns;            /* what is not dropped from outside; the budget adds samples */
    uint64_t cost_ns[EXPENSE_COUNT]; /* had it been on all that time; 0 if it is not wanted */
    expense_set dropped;             /* those that are off now */
};

/* The most that an expense may cost one CPU in that time, if nothing else needs the room. */
uint64_t budget_limit_ns(enum expense expense, uint64_t elapsed_ns);
/* The expenses that must be off. One that is off returns only where twice its cost would fit. */
expense_set budget_drops(const struct bill *bill);
/* Whether an expense that is alone on its bill may be on. */
bool budget_allows(struct budget budget, enum expense expense, uint64_t cost_ns,
                   uint64_t elapsed_ns, bool dropped);
