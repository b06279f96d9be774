/*
 * Scales the counts of events that take turns. Each task's count is scaled by how much of that
 * task's own time the event saw, and each CPU's by how much of its busy time.
 */
#pragma once

#include "collect/interval.h"

struct exposure {
    uint64_t count, seen_ns, missed_ns;
};

struct slot_exposures {
    struct exposure *items;
    size_t count, capacity;
};

typedef VEC(struct slot_exposures) exposure_list;

struct exposures {
    const struct interval *interval; /* or NULL while unused */
    exposure_list tasks;             /* by row */
    exposure_list busy, idle;        /* by CPU */
};

/* An interval that is closing still gets records while the next one is open. */
struct exposure_pair {
    struct exposures of[2];
};

#define EXPOSURE_NO_ROW UINT32_MAX

struct exposure_owner {
    uint32_t row; /* or EXPOSURE_NO_ROW */
    int cpu;
    bool idle;
};

void exposure_add(struct exposure_pair *pair, const struct interval *interval,
                  struct exposure_owner owner, size_t slot, struct exposure more);
/* Scales the interval's rows, CPUs and idle counts, and forgets it. */
void exposure_apply(struct exposure_pair *pair, struct interval *interval);
void exposure_free(struct exposure_pair *pair);
