/*
 * Makes the runs of a folder read as one. Each run numbers its frames and its tasks from 1, and a
 * reboot restarts its clock. Here numbers and times go on ascending, tasks of different runs get
 * different ids, and a task that lives through a restart of the recorder keeps its id.
 */
#pragma once

#include "store/folder_index.h"

/* All zeroes is a new one. */
struct stitch {
    struct map living;    /* the id last given to a task, by its boot, pid and tid */
    struct map inherited; /* the id from an earlier run, by the one that it would have had */
};

void stitch_frame(struct stitch *stitch, const struct folder_chunk *chunk, struct frame *frame);
void stitch_free(struct stitch *stitch);
