/*
 * Describes a sample and compares two, by Yuen's test on trimmed means with Fieller's interval for
 * their ratio. docs/internals/statistics.md gives the reasons. NAN stands for what cannot be said.
 */
#pragma once

#include "base/vec.h"

/* From this many values on, the highest and the lowest fifth are trimmed. */
#define STATISTICS_TRIM_FROM 8

typedef VEC(double) sample;

struct description {
    double mean, stddev, median, min, max;
};

struct description statistics_describe(const sample *values);

/* The mean that statistics_compare takes of runs. The values, at least one, may be infinite. */
double statistics_trimmed_mean(const sample *values);

/* How the two samples came about, which decides what their spread can tell. */
enum design {
    /* Runs in turns: the Nth of each side are a pair, and the sides are equally long. */
    DESIGN_PAIRED,
    /*
     * Runs at two different times. All of one side share the machine's state, so more of them do
     * not make its level more certain: a side is as uncertain as one of its values.
     */
    DESIGN_APART,
    /* The same for rates over stretches. Nothing is trimmed: bursts are part of a rate. */
    DESIGN_STRETCHES,
};

enum direction {
    DIRECTION_NO_EVIDENCE,
    DIRECTION_LOWER,
    DIRECTION_HIGHER,
};

/* One side. */
struct observed {
    sample values;
    double level; /* NAN to have the trimmed mean of the values */
    double step;  /* that its values come in, such as 1 for a count; 0 to find it from them */
};

struct change {
    double before, after;
    double change;    /* after / before - 1 */
    double low, high; /* its interval; both NAN without spread, and one where it has no bound */
    enum direction direction;
    bool has_spread;
};

/* Between equal sides, there is a direction with a probability of at most about `risk`. */
struct change statistics_compare(const struct observed *before, const struct observed *after,
                                 enum design design, double risk);

/* Whether the baseline goes first in this pair, counting from 0. Any steady drift cancels. */
bool statistics_baseline_is_first(uint64_t pair);

/* "no-evidence", "lower" or "higher". */
const char *direction_word(enum direction direction);
