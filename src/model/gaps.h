/*
 * A sum of terms of which some have no value is an estimate only while those terms are the lesser
 * part. They are weighed by CPU time: past half of it, the sum gets no value either.
 * Bytes do not follow CPU time from task to task, so there a gap counts as all it could have moved.
 */
#pragma once

#include "model/frame.h"

/* The CPU time that rows spent without a value. All zeroes is an empty one. */
struct gaps {
    struct map cpu_ns; /* by row and column */
    bool one_task;     /* the terms of each sum are one task's intervals */
};

/* Notes what a row of `frame` lacks. `key` names the sum that it goes to. */
void gaps_add(struct gaps *gaps, uint64_t key, const struct frame *frame, const struct row *row);
/* Takes the values from such a sum, which is a row of `frame`. Counts go to `rest`, if not NULL. */
void gaps_settle(const struct gaps *gaps, uint64_t key, const struct frame *frame, struct row *sum,
                 struct row *rest);
/* The same for its fields alone. */
void gaps_settle_fields(const struct gaps *gaps, uint64_t key, const struct frame *frame,
                        struct row *sum);
/* The same for the total, whose key is 0. Where it has no value, neither has the unattributed. */
void gaps_settle_total(const struct gaps *gaps, struct frame *sum);
/* Copies what `from` has for a key, to forget the others. */
void gaps_copy(struct gaps *gaps, const struct gaps *from, uint64_t key, const struct frame *frame);
void gaps_free(struct gaps *gaps);
