/*
 * When intervals end: arithmetic only. Ticks lie on a grid from the start, so lateness never adds
 * up, and ticks that were missed are dropped, not made up for.
 */
#pragma once

#include "base/common.h"

/* A screen's first interval, so that real rates appear at once. */
#define SCHEDULE_QUICK_NS (100 * NS_PER_MS)

/* Set the first three, and leave the rest zero. */
struct schedule {
    uint64_t interval_ns;
    uint64_t duration_ns; /* of measured time; 0 for no end */
    bool quick_start;

    uint64_t end_ns;
    uint64_t tick_ns;
};

enum schedule_event {
    SCHEDULE_NOTHING,
    SCHEDULE_TICK,
    SCHEDULE_END,
};

/* Only the collector knows how much of the duration has passed: a start can wait for a scan. */
void schedule_set_measured(struct schedule *schedule, uint64_t measured_ns, uint64_t now_ns);
/* Lays the grid anew from now: at a start, or after the interval was changed or cut short. */
void schedule_realign(struct schedule *schedule, uint64_t now_ns);

/* These two are for the time between a start and a stop. */
uint64_t schedule_deadline_ns(const struct schedule *schedule);
enum schedule_event schedule_advance(struct schedule *schedule, uint64_t now_ns);
