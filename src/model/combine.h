/*
 * Adds the rows of one frame to those of a sum, whose columns may differ. With `first`, a row
 * is the sum's first term, and is copied. Private to model/sum.c.
 */
#pragma once

#include "model/frame.h"

#define NO_EVENT (-1)

/* For each event of one frame, the index of the same event in another, or NO_EVENT. */
struct event_match {
    size_t count;
    int source[FRAME_EVENT_LIMIT];
};

struct event_match combine_match_events(const struct frame_event *events, size_t count,
                                        const struct frame *frame);
/* Adds a row of `frame` to one of `sum`. The fields of its process are left out. */
void combine_row(struct frame *sum, struct row *summed, const struct frame *frame,
                 const struct row *row, const struct event_match *match, bool first);
/* Before a sum's first term, so that what the term lacks is a gap when values come later. */
void combine_open_gaps(struct frame *sum, struct row *summed, const struct frame *frame,
                       const struct row *row);
/* `done` holds the processes of the row's frame that are in the sum already. */
void combine_process(struct frame *sum, struct row *summed, const struct row *row,
                     struct map *done);
void combine_totals(struct frame *sum, const struct frame *frame, const struct event_match *match,
                    bool first);
void combine_keyed_rows(struct frame *sum, const struct frame *frame,
                        const struct event_match *match);
/* All but the profile, with columns for these events and fields. Tasks keep their places. */
struct frame *combine_copy(const struct frame *frame, const struct frame_event *events,
                           size_t event_count, field_set fields);
