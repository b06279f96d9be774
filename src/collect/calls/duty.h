/*
 * The arithmetic of a uprobe that is in place for only part of the time: when it must go and may
 * return, and what was called meanwhile.
 */
#pragma once

#include "base/common.h"

struct duty {
    double credit_ns; /* what the probe may still cost a thread */
};

struct duty duty_start(void);
/*
 * Books `elapsed_ns` in which the probe held a thread up for `cost_ns`. `share` is its part of what
 * all probes may cost. Returns whether it may stay.
 */
bool duty_book(struct duty *duty, uint64_t elapsed_ns, uint64_t cost_ns, double share);
/* How long it can stay before its cost must be looked at again. */
uint64_t duty_next_check_ns(const struct duty *duty);
/* Begins a pause, and returns its length. The credit is that of its end. */
uint64_t duty_pause(struct duty *duty, double share);

/* One thread while the probe was in place. */
struct duty_window {
    uint64_t hits;
    uint64_t elapsed_ns;
    uint64_t cpu_ns; /* 0 if it is not known */
};

struct duty_estimate {
    double calls;
    bool may_be_short; /* the hits took so much of the thread's time that its own pace is hidden */
};

/*
 * The calls in `absent_ns` without the probe, in which the thread was on a CPU for the share
 * `busy`. It waited for one
 * for the share `queued`. A thread that the hits held up calls faster without them.
 */
struct duty_estimate duty_extrapolate(struct duty_window window, uint64_t hit_ns,
                                      uint64_t absent_ns, double busy, double queued);
