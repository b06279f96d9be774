/* A moment, or a recording, that rows and profiles are compared with. All zeroes is none. */
#pragma once

#include "table/table.h"
#include "ui/state/listed_tasks.h"

struct baseline {
    struct frame *frames[PLAYHEAD_WINDOW_FRAMES]; /* oldest first; rows come from the last */
    size_t frame_count;
    struct frame *active; /* the tasks that did something in it, to be listed while they rest */
    bool recorded;        /* of another run, whose ids of tasks mean nothing here */
    uint64_t serial;      /* changes with the frames */

    bool matches; /* rows of the current view can be found in it */
    struct table table;
    struct map rows; /* by key */
    struct row sum, nothing;
    struct arena arena;
};

/* Retains the frames. With none, there is no baseline. */
void baseline_set(struct baseline *baseline, struct frame *const *frames, size_t count,
                  bool recorded);
/* The frame that rows are compared with, or NULL. */
struct frame *baseline_frame(const struct baseline *baseline);
/* Whether the subset means the same in the baseline. */
bool baseline_has_subset(const struct baseline *baseline, const struct subset *subset);
/* Makes its rows those of this view. */
void baseline_arrange(struct baseline *baseline, struct view view, const struct subset *subset);
/* The row's value in that column, less what it was. */
struct value baseline_change(const struct baseline *baseline, const struct columns *columns,
                             size_t column, const struct table_row *row);
