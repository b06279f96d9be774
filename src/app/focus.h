/*
 * With --why, the cause of a target's trouble is often outside the target. So the whole machine is
 * measured, and the field `chosen` marks the target's tasks in each frame.
 */
#pragma once

#include "model/frame.h"
#include "task/target.h"

/* All zeroes is one that marks nothing. */
struct focus {
    struct map pids; /* those of the target; each with its process_id, or 0 until it is seen */
    struct map tids;
    bool follow_children;
};

void focus_init(struct focus *focus, const struct target *target);
void focus_free(struct focus *focus);
/* `opaque` is a focus. The frame is not sealed yet, so short-lived tasks still have their pids. */
void focus_mark(void *opaque, struct frame *frame);
