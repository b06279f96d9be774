/*
 * Time on the run queue, from /proc. The kernel adds a wait only when it ends, so a starved thread
 * would read 0 and then more than an interval. This spreads a wait over the intervals it spans.
 */
#pragma once

#include "collect/usage.h"

struct runq_span {
    uint64_t span_ns;    /* between the thread's two reads */
    uint64_t stolen_ns;  /* from its CPU, by a hypervisor */
    bool ready_at_start; /* running, or waiting to */
    bool ready_at_end;
    bool slept; /* in between, or it may have */
};

/* Corrects the time in `added`. `credit_ns` is what has been reported ahead of the kernel. */
void runq_spread(struct usage *added, const struct runq_span *span, uint64_t *credit_ns);
