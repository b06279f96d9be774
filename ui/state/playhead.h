/*
 * The moment on screen: the newest frame, or one held from the history, with the few seconds of
 * frames that lead up to it. All zeroes follows the newest.
 */
#pragma once

#include "app/findings_log.h"
#include "app/session.h"

#define PLAYHEAD_WINDOW_NS (5 * NS_PER_S)
#define PLAYHEAD_WINDOW_FRAMES 100

struct playhead {
    bool held;
    uint64_t position;                            /* in the history */
    struct frame *window[PLAYHEAD_WINDOW_FRAMES]; /* oldest first */
    size_t window_count;
    uint64_t window_end; /* the position after its last frame */
    struct frame *totals;
    struct findings *findings; /* of the totals if there are any, else of the moment; or NULL */
    uint64_t serial;           /* changes when any of these frames does, or gains names */

    uint64_t frames_serial;
    bool awaits_names;
};

/* Whatever borrows from its frames is stale once `serial` has changed. */
void playhead_sync(struct playhead *playhead, struct session *session, bool wants_totals);
void playhead_free(struct playhead *playhead);
/* NULL before the first. */
struct frame *playhead_frame(const struct playhead *playhead);
