/* Readings such as a temperature do not add up, so a sum holds their mean over time. */
#pragma once

#include "base/map.h"
#include "model/frame.h"

struct level_mean {
    long double weighted; /* reading x ns */
    long double ns;
    uint64_t latest;
};

/* All zeroes is an empty one. */
struct levels {
    VEC(struct level_mean) means;
    struct map index; /* place in `means`, by event and CPU */
};

/* Takes in the total's and the CPUs' readings of one of the frame's events, under `name`. */
void levels_add(struct levels *levels, const char *name, const struct frame *frame, size_t event);
/* Puts the means in the cells of the frame's level events. */
void levels_settle(const struct levels *levels, struct frame *frame);
void levels_free(struct levels *levels);
