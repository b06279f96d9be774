/*
 * A sleep may span intervals, and its waker is known only at its end. Until then frames have it as
 * unknown. The frame that learns the cause says so in FIELD_WAITS_FOR_EARLIER, and a sum over time
 * moves that much from the unknown edge to the cause. The rest of a wait for a task was made of
 * sleeps that timed out and were retried, so it comes from the timer's edge.
 */
#pragma once

#include "model/breakdown.h"

enum edge_part {
    EDGE_PART_COUNT,
    EDGE_PART_BLOCKED_NS,
    EDGE_PART_NS,
};

/*
 * Applies a later frame's `earlier` to a sum's `edges`. What the sum does not hold, because it
 * began during the sleep, is added to `left`. Both results replace those breakdowns.
 */
void earlier_edges_apply(struct breakdown **edges, struct breakdown **left,
                         const struct breakdown *earlier, struct arena *arena);
