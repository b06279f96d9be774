/*
 * The top of the why pane: the chain of waits from the selected row, and who waits for it. It is of
 * the last few seconds, so that it holds still while one reads it.
 */
#pragma once

#include "diagnose/wait_lines.h"
#include "ui/canvas.h"
#include "ui/widgets/list.h"

struct ui;

/* All zeroes is an empty one. */
struct chain_view {
    struct frame *frame; /* the sum of the window, or the totals */
    struct wait_graph *graph;
    uint64_t serial; /* the playhead's */
    uint64_t row_stamp, lines_stamp;
    struct wait_lines lines;
    struct list list;
    bool held_up; /* by a task that Enter can go to */

    /* A thread that is shown in place of the selected row, because it has no row of its own. */
    uint64_t visited_id;
    const struct survey_thread *visited; /* NULL for none */
};

/* Does nothing unless the frame or the selection has changed. Returns whether the subject has. */
bool chain_view_sync(struct chain_view *view, struct ui *ui);
void chain_view_free(struct chain_view *view);
void chain_view_draw(struct chain_view *view, struct ui *ui, struct rect area, bool has_cursor);
/* Whether the visited thread is outside the target. */
bool chain_view_is_outside(const struct chain_view *view);
/* Goes to the task on the cursor's line. */
void chain_view_enter(struct chain_view *view, struct ui *ui);
/* Returns from a visited thread to the selected row. False if there was none. */
bool chain_view_leave(struct chain_view *view);
