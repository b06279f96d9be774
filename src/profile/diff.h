/*
 * The difference of two profiles, of one run or of two. Functions match by their object's name and
 * their signature. Objects that only one side has count as one, so that app-old matches app-new.
 */
#pragma once

#include "profile/query.h"

/* Weights, each divided by its side's divisor. */
struct profile_change {
    struct profile_function function; /* as `after` has it, if it does */
    double before, after;
    double inclusive_before, inclusive_after;
};

struct profile_diff {
    struct profile_totals before, after;
    bool comparable; /* both have a profile, and of the same event; else there are no changes */
    VEC(struct profile_change) changes; /* the largest difference in own weight first */
};

/* Overwrites `diff`, which borrows its text from the frames of both sides. */
void profile_diff_build(struct profile_diff *diff, const struct profile_side *before,
                        const struct profile_side *after);
void profile_diff_free(struct profile_diff *diff);
