/*
 * Finds a folder's frames in its index: by their `seq`, by their time on the axis, and by their
 * findings. The index must have a chunk. Those that the recorder has removed are passed over.
 */
#pragma once

#include "store/folder_index.h"

struct folder_place {
    size_t chunk, frame;
};

/* The frame of that number, or else the next, or else the last. */
struct folder_place folder_place_of_seq(const struct folder_index *index, uint64_t seq);
/* The frame that covers that time or, in a gap, the nearest in `direction`, which is -1 or 1. */
struct folder_place folder_place_at(const struct folder_index *index, uint64_t axis_ns,
                                    int direction);
uint64_t folder_place_seq(const struct folder_index *index, struct folder_place place);
/* The middle of the frame. */
uint64_t folder_place_axis_ns(const struct folder_index *index, struct folder_place place);
/* One frame back or forth. False at either end. */
bool folder_place_step(const struct folder_index *index, struct folder_place *place, int direction);
/* To the nearest frame in `direction` that has a cause which the frame before it lacks. */
bool folder_place_find_finding(const struct folder_index *index, struct folder_place *place,
                               int direction);
/* When, by the wall clock, the unbroken frames with those causes up to this one began; or 0. */
uint64_t folder_place_since_ns(const struct folder_index *index, struct folder_place place,
                               uint32_t causes);

uint64_t folder_axis_start_ns(const struct folder_index *index);
uint64_t folder_axis_end_ns(const struct folder_index *index);
/* What the wall clock showed at that time. */
uint64_t folder_axis_wall_ns(const struct folder_index *index, uint64_t axis_ns);
