/* What a measurement is compared with: a recording, or the runs of another command. */
#pragma once

#include "compare/series.h"

struct baseline {
    struct run_info run; /* without events or metrics */
    bool paired;         /* its runs are made in turns with the main command's */
    struct sum *sum;
    struct series series;
    struct frame *summary; /* once finished; NULL if nothing was added */
};

/* Copies what it needs of `run`, with `target` in place of that one's. */
struct baseline *baseline_create(const struct run_info *run, const char *target, bool paired);
/* Accepts NULL. */
void baseline_destroy(struct baseline *baseline);

void baseline_add(struct baseline *baseline, const struct frame *frame);
/* After the last frame. A second call does nothing. */
void baseline_finish(struct baseline *baseline);
