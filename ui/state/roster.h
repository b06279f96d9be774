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

#define ROSTER_DEPTH_LIMIT 6

/* One step of zooming in. */
struct level {
    struct subset subset;
    enum group_by group_by;
    struct prompt filter;
    uint64_t selected_key; /* 0 for the first line, the sum */
    struct frame *anchor;  /* holds one task of the selected row; or NULL */
    struct list list;
    size_t most_lines;
};

struct roster {
    struct level levels[ROSTER_DEPTH_LIMIT];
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

void roster_init(struct roster *roster, const struct view *view, bool keeps_processes);
void roster_free(struct roster *roster);
/* Does nothing unless an input has changed. */
void roster_sync(struct roster *roster, const struct playhead *playhead,
                 const struct session_state *state);

struct level *roster_level(struct roster *roster);
struct view roster_view(const struct roster *roster, const struct session_state *state);
void roster_set_sort(struct roster *roster, const char *column_name);
/* The column whose past is drawn: the sort column if it holds numbers, else CPU time. */
size_t roster_charted_column(const struct roster *roster);

/* NULL before the first frame. */
const struct table_row *roster_selected(const struct roster *roster);
/* Makes the selection follow the line that the list's cursor is on. */
void roster_select_cursor(struct roster *roster);
/* False for a line that stands for no tasks of its own, such as idle. */
bool roster_selected_subset(const struct roster *roster, struct subset *subset);
void roster_zoom_in(struct roster *roster, const struct subset *subset);
