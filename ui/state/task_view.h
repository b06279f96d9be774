/*
 * The lines of the tasks pane: a table of the frame on screen, with the zoom and the selection.
 *
 * A frame lists only tasks that did something. So that rows do not flicker, those of the last few
 * seconds, the selected one and a target's processes stay in the table, and read 0.
 */
#pragma once

#include "table/table.h"
#include "ui/state/playhead.h"
#include "ui/state/subset.h"
#include "ui/widgets/list.h"
#include "ui/widgets/prompt.h"

#define ZOOM_DEPTH_LIMIT 6

/* One step of zooming in. */
struct zoom_level {
    struct subset subset;
    enum group_by group_by;
    struct prompt filter;
    uint64_t selected_key; /* 0 for the first line, the sum */
    struct frame *anchor;  /* holds one task of the selected row; or NULL */
    struct list list;
    size_t most_lines;
};

struct task_view {
    struct zoom_level levels[ZOOM_DEPTH_LIMIT];
    int depth; /* the index of the level on screen */
    char *sort;
    size_t top;
    bool reverse, totals, per_cpu_second, show_idle;
    bool keeps_processes;

    struct table table; /* its frame is NULL before the first */
    VEC(const struct table_row *) lines;

    uint64_t padding_stamp, table_stamp;
    struct frame padded;   /* borrows all but its list of tasks, */
    struct arena text;     /* and the text of those that no frame on screen has */
    struct frame *targets; /* one task of each process that is kept; or NULL */
    struct subset_sum nothing, sum;
    struct table_row sum_line;
};

void task_view_init(struct task_view *tasks, const struct view *view, bool keeps_processes);
void task_view_free(struct task_view *tasks);
/* Does nothing unless an input has changed. */
void task_view_sync(struct task_view *tasks, const struct playhead *playhead,
                    const struct session_state *state);

struct zoom_level *task_view_level(struct task_view *tasks);
struct view task_view_view(const struct task_view *tasks, const struct session_state *state);
void task_view_set_sort(struct task_view *tasks, const char *column_name);
/* The column whose past is drawn: the sort column if it holds numbers, else CPU time. */
size_t task_view_charted_column(const struct task_view *tasks);

/* NULL before the first frame. */
const struct table_row *task_view_selected(const struct task_view *tasks);
/* Makes the selection follow the line that the list's cursor is on. */
void task_view_select_cursor(struct task_view *tasks);
/* False for a line that stands for no tasks of its own, such as idle. */
bool task_view_selected_subset(const struct task_view *tasks, struct subset *subset);
void task_view_zoom_in(struct task_view *tasks, const struct subset *subset);
