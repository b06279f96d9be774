/*
 * What a session learns from repeating and comparing. It takes the frames as they come, and at the
 * end has the figures of the runs and the comparison, and answers the statistics of --expect.
 */
#pragma once

#include "compare/baseline.h"
#include "compare/comparison.h"
#include "compare/runs.h"
#include "table/expectation.h"

/* Set the first three; the rest starts as zeroes. */
struct analysis {
    const struct run_info *run;
    struct baseline *baseline; /* borrowed; NULL for none */
    bool repeats;              /* also set by a frame of a repeated run */

    struct series series;
    struct runs *runs;             /* once finished, and where runs were repeated */
    struct comparison *comparison; /* once finished, and where both sides were measured */
};

void analysis_add(struct analysis *analysis, const struct frame *frame);
/* `summary`, the sum of those frames or NULL, must last while they are read. */
void analysis_finish(struct analysis *analysis, struct frame *summary, const struct view *view);
struct statistic_source analysis_statistics(struct analysis *analysis);
void analysis_free(struct analysis *analysis);
