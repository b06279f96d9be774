/*
 * The tasks that get a row. A frame lists those that did something. So that rows do not flicker,
 * those of the last few seconds and those that the caller keeps are listed too, and read 0.
 */
#pragma once

#include "ui/state/playhead.h"
#include "ui/state/subset.h"

struct listing_rules {
    const struct subset *subset;
    enum group_by group_by;
    bool idle;                 /* list all that the frame has */
    bool leaders;              /* list each process that the frame has */
    bool ancestors;            /* list those of each listed task, where the frame has them */
    struct frame *const *kept; /* each may be NULL, and may be released afterwards */
    size_t kept_count;
};

/* All zeroes is an empty one. */
struct listed_tasks {
    struct frame frame; /* borrows all but its list of tasks */
    struct arena arena;
    struct map rows; /* the keys of those that have a task; kept for its room */
};

void listed_tasks_build(struct listed_tasks *listed, const struct frame *frame,
                        const struct playhead *playhead, const struct listing_rules *rules);
void listed_tasks_free(struct listed_tasks *listed);

/* A frame for `kept`, and the way to add a task to it with its last state and memory. */
struct frame *listed_tasks_create_kept(void);
void listed_tasks_keep(struct frame *kept, const struct frame *frame, const struct task_row *task);
