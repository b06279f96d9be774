/* The totals of a measurement, cut into its runs and into stretches of time, to tell its spread. */
#pragma once

#include "model/doubts.h"
#include "model/run.h"
#include "model/sum.h"

/* A long measurement has between half this many stretches and this many. */
#define SERIES_STRETCH_LIMIT 16

typedef VEC(struct frame *) frame_list;

/* All zeroes is an empty one. Its frames have a total, but no tasks, CPUs or profile. */
struct series {
    frame_list runs;               /* one in all, if nothing was repeated */
    frame_list stretches;          /* of about equal length; a shorter rest is left out */
    struct frame *whole;           /* NULL if nothing was added */
    struct doubts doubts;          /* of the whole */
    VEC(struct doubts) run_doubts; /* one for each of `runs` */

    struct sum *open_run, *open_stretch;
    struct doubts open_doubts;
    uint64_t run_number;
    uint64_t open_ns, stretch_ns;
};

void series_add(struct series *series, const struct frame *frame);
/* Once, after the last frame. */
void series_finish(struct series *series);
void series_free(struct series *series);

/* The sum of the totals of these frames, for the caller to release. */
struct frame *series_join(struct frame *const *frames, size_t count);
