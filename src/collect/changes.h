/*
 * Starts, stops and changes of events. Each needs the last interval sealed, which can take a whole
 * scan of /proc, so they wait in a queue and the loop goes on.
 */
#pragma once

#include "collect/pipeline.h"

enum change_kind {
    CHANGE_START,
    CHANGE_STOP,
    CHANGE_CUT,
    CHANGE_EVENTS,
    CHANGE_DROP_EVENTS, /* follows the last, once those that go have had their frame */
};

struct queued_change {
    enum change_kind kind;
    bool ends_interval;
    event_list events;
};

struct changes {
    struct pipeline *pipeline;
    VEC(struct queued_change) queue; /* empty unless an interval is closing */
    bool counting;                   /* once all of them are made */
};

/* Makes it at once if it can. `events` is copied, and may be NULL. */
void changes_ask(struct changes *changes, enum change_kind kind, const event_list *events);
/* Makes those whose turn has come. Follows each step of the pipeline. */
void changes_make(struct changes *changes);
/* Waits until all are made, and no interval is closing. */
void changes_flush(struct changes *changes);
/* How many intervals the queue will end. */
size_t changes_count_cuts(const struct changes *changes);
void changes_free(struct changes *changes);
