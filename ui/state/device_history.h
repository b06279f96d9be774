/* The recent values of each device's first columns, so that a refresh reads only the new frame. */
#pragma once

#include "ui/state/playhead.h"

#define DEVICE_HISTORY_LIMIT 120
#define DEVICE_HISTORY_COLUMNS 4

struct device_point {
    bool filled;
    uint64_t position;
    field_set fields;
    struct map rows; /* where a row's values start, by device_key */
    VEC(float) values;
};

/* All zeroes is an empty one. */
struct device_history {
    struct device_point points[DEVICE_HISTORY_LIMIT];
    uint64_t newest;
    bool unfinished; /* device_history_sync has more to do */
};

/* The same from frame to frame, and never 0. */
uint64_t device_key(enum row_kind_id kind, const struct keyed_row *row);

/* Reads the missing frames, newest first and a slice at a time. */
void device_history_sync(struct device_history *history, struct session *session,
                         const struct playhead *playhead);
/* Writes `count` values, oldest first. A device that was not listed did nothing. */
void device_history_of(const struct device_history *history, enum row_kind_id kind, uint64_t key,
                       size_t column, double *values, int count);
void device_history_free(struct device_history *history);
