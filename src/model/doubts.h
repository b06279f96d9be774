/*
 * How much of a sum's total is not exact. A sum is marked as soon as one interval is, but only that
 * interval's part of it can be off.
 */
#pragma once

#include "model/frame.h"

struct doubt {
    uint64_t amount;    /* of the total, what was estimated or added by scaling */
    uint64_t ns;        /* the time that this amount stands for */
    uint64_t missed_ns; /* the time in which the target ran, and the column had no value */
};

/* All zeroes is an empty one, which is also that of exact intervals. */
struct doubts {
    struct map amount, ns, missed_ns; /* by column */
    uint64_t run_number,
        run_intervals; /* the latest run, and how many of its intervals were added */
    struct doubt cpu_before_run;
};

/* Takes an interval, not a sum. */
void doubts_add(struct doubts *doubts, const struct frame *interval);
void doubts_free(struct doubts *doubts);

struct doubt doubts_of_cpu_time(const struct doubts *doubts);
struct doubt doubts_of_event(const struct doubts *doubts, const char *name);
/* For a field of the kind FIELD_COUNTER. */
struct doubt doubts_of_field(const struct doubts *doubts, enum field_id id);
