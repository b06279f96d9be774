/*
 * Charges a CPU's switch records to the budget, in windows much shorter than an interval, and says
 * when they must stop and when they may return. Pure arithmetic on that CPU's clock and switches.
 */
#pragma once

#include "collect/budget.h"

struct governor {
    struct budget budget;
    uint64_t extra_ns; /* what reading hardware counters adds to a record */
    bool engaged;
    unsigned busy_windows; /* in a row */
    uint64_t window_start_ns;
    uint64_t window_start_switches;
    uint64_t target_switches; /* in this window, by the chosen process or command */
};

/* Returns whether `engaged` has changed. */
bool governor_observe(struct governor *governor, uint64_t clock_ns, uint64_t switches,
                      bool target_switched);
