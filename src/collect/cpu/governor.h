/*
 * Decides when a CPU switches so often that a record for each switch would cost it over about 3%,
 * and when it has calmed down again. Pure arithmetic on that CPU's clock and switch count.
 */
#pragma once

#include "base/common.h"

#define GOVERNOR_ENTER_PER_S 25000
#define GOVERNOR_LEAVE_PER_S 12500

struct governor {
    uint64_t extra_ns; /* what reading hardware counters adds to a record; it lowers both limits */
    bool engaged;
    unsigned busy_windows; /* in a row */
    uint64_t window_start_ns;
    uint64_t window_start_switches;
    uint64_t target_switches; /* in this window, by the chosen process or command */
};

/* Returns whether `engaged` has changed. */
bool governor_observe(struct governor *governor, uint64_t clock_ns, uint64_t switches,
                      bool target_switched);
