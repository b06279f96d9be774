/*
 * Frames that wait, in order, for the names of their functions. Files need those; a screen does
 * not. A frame may gain notes with its last name.
 */
#pragma once

#include "model/frame.h"
#include "symbol/symbols.h"

/* With more waiting than this, the oldest goes on without the names that it lacks. */
#define NAMING_FRAME_LIMIT 1024

/* Set `symbols`, or leave it NULL where frames come named. */
struct naming {
    struct symbols *symbols;
    size_t limit; /* in place of NAMING_FRAME_LIMIT, or 0 */
    VEC(struct frame *) waiting;
};

/* Retains the frame, and gives it the names that are at hand. */
void naming_add(struct naming *naming, struct frame *frame);
/* For when symbols_ready_fd is readable. True if no name is missing any more. */
bool naming_refresh(struct naming *naming);
/* Waits for the missing names up to that long or until a signal, and then does without. */
void naming_finish(struct naming *naming, uint64_t patience_ns);
/* The oldest frame, now the caller's, if it is named; else NULL. */
struct frame *naming_take(struct naming *naming);
void naming_free(struct naming *naming);
