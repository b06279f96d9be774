/*
 * Time on the run queue, from /proc. The kernel adds a wait only when it ends, so a starved thread
 * would read 0 and then more than an interval. This spreads a wait over the intervals it spans.
 *
 * From Linux 6.12 a thread can stay on its queue for a moment after it has gone to sleep. If it is
 * moved to another CPU in that moment, the kernel counts the whole sleep as a wait.
 */
#pragma once

#include "collect/usage.h"

struct runq_span {
    uint64_t span_ns;    /* between the thread's two reads */
    uint64_t stolen_ns;  /* from its CPU, by a hypervisor */
    bool ready_at_start; /* running, or waiting to */
    bool ready_at_end;
    uint64_t sleeps;       /* that it began in between, or more */
    uint64_t moved_sleeps; /* the most that the kernel may have counted as waits */
};

/* Whether this kernel may count a sleep as a wait. */
static inline bool runq_may_hold_sleeps(unsigned kernel_version)
{
    return !kernel_version || kernel_version >= 612;
}

/* Corrects the time in `added`. `credit_ns` is what has been reported ahead of the kernel. */
void runq_spread(struct usage *added, const struct runq_span *span, uint64_t *credit_ns);
