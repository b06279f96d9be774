/* Which processes' anonymous memory keeps growing. That needs a longer past than any other rule. */
#pragma once

#include "model/frame.h"

/* One process's growth since it began. */
struct growth {
    uint64_t process_id;
    uint64_t began_wall_ns;
    double elapsed_ns;
    double quiet_ns; /* since the last step up */
    double grown_bytes, given_back_bytes, largest_step_bytes;
    double recent_bytes_per_s; /* a moving average over some five seconds */
    unsigned steps;
};

/* All zeroes is an empty one. */
struct growths {
    VEC(struct growth) list;
    struct map index; /* by process id */
};

void growths_add(struct growths *growths, const struct frame *frame);
void growths_free(struct growths *growths);
/* The process's growth if it is steady, else NULL. */
const struct growth *growths_find_steady(const struct growths *growths, uint64_t process_id);
