/* The lines of the tasks pane: a table of the frame on screen, with the zoom and the selection. */
#pragma once

#include "ui/state/baseline.h"
#include "ui/state/listed_tasks.h"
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
    struct prompt search; /* while it has text, the selection moves to a row that matches */
    size_t top;
    bool reverse, totals, per_cpu_second, show_idle, tree;
    bool keeps_processes; /* of a target: they keep their rows while they sleep */
    field_set fields;     /* have columns even while they are not read */
    struct map collapsed; /* the keys of the tree's folded rows */
    uint64_t collapsed_serial;
    struct baseline baseline;

    struct table table; /* its frame is NULL before the first */
    VEC(const struct table_row *) lines;

    VEC(uint32_t) order; /* of the table's rows after a new sort; else empty */
    uint64_t listed_stamp, table_stamp, order_stamp;
    struct listed_tasks listed;
    struct frame *targets; /* one task of each process that is kept; or NULL */
    struct table_row sum_line;
};

void task_view_init(struct task_view *tasks, const struct view *view, bool keeps_processes);
void task_view_free(struct task_view *tasks);
/* Does nothing unless an input has changed. */
void task_view_sync(struct task_view *tasks, const struct playhead *playhead,
                    const struct session_state *state);
/* Whether the view is incomplete without the tasks that did nothing. */
bool task_view_needs_idle(const struct task_view *tasks);

struct zoom_level *task_view_level(struct task_view *tasks);
struct view task_view_view(const struct task_view *tasks, const struct session_state *state);
void task_view_set_sort(struct task_view *tasks, const char *column_name);
/* The column whose past is drawn: the sort column if it holds numbers, else CPU time. */
size_t task_view_charted_column(const struct task_view *tasks);

/* NULL before the first frame. */
const struct table_row *task_view_selected(const struct task_view *tasks);
/* Makes the selection follow the line that the list's cursor is on. */
void task_view_select_cursor(struct task_view *tasks);
/* Selects the task's process, and undoes any zoom, filter or grouping that would hide its row. */
void task_view_reveal(struct task_view *tasks, const struct frame *frame,
                      const struct task_row *task);
/* False for a line that stands for no tasks of its own, such as idle. */
bool task_view_selected_subset(const struct task_view *tasks, struct subset *subset);
void task_view_zoom_in(struct task_view *tasks, const struct subset *subset);
/* Leaves any zoom, and lists only that subset from now on. */
void task_view_restrict(struct task_view *tasks, const struct subset *subset);
/* Whether the selected row matches the search. */
bool task_view_found(const struct task_view *tasks);
/* Selects the next row that does, going round at the end. */
void task_view_search_next(struct task_view *tasks);
/* The first task of a row that is one process or one of its threads; else NULL. */
const struct task_info *task_view_process(const struct task_view *tasks,
                                          const struct table_row *row);
/* Folds or unfolds the selected branch of the tree. False if that changes nothing. */
bool task_view_fold(struct task_view *tasks, bool folded);
