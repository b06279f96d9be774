/* Which of a table's columns fit a width, and where they go. For the tasks and for the CPUs. */
#pragma once

#include "model/probe.h"
#include "table/table.h"
#include "ui/rect.h"
#include "ui/state/column_news.h"

struct grid_slot {
    size_t column;
    int x, width; /* the cell after it is for an arrow */
};

/* What is drawn at the right end of each row. */
enum grid_chart {
    CHART_SPARKLINE,
    CHART_WAITS,
    CHART_TOPDOWN,
};

/* What the user wants of a column. */
enum column_choice {
    CHOICE_AUTOMATIC,
    CHOICE_ALWAYS,
    CHOICE_NEVER,
};

typedef VEC(size_t) column_indexes;

struct grid_request {
    struct rect heading;
    bool tasks;       /* else CPUs */
    probe_set probes; /* a probe has columns only while its pane is open */
    bool commands, tree;
    bool groups;       /* which have no command lines to make room for */
    bool events_first; /* the user chose them */
    bool ended;        /* so every task has exited, which need not be said of each */
    bool signs;        /* values are changes */
};

/* All zeroes is an empty one. */
struct grid {
    struct grid_request request;
    VEC(struct grid_slot) slots; /* from left to right */
    enum grid_chart chart;
    int chart_width; /* may be 0 */
    bool more_left, more_right;
    struct map choices; /* by the hash of a column's name */

    /* Over all frames so far, so that columns do not flicker. */
    field_set had_value, was_notable;
    struct column_news news;
    int title_width; /* that a name needs beside the state in its server's title */
    uint64_t surveyed_stamp;
    struct strbuf text; /* scratch */
};

/*
 * The name and the sort column always get a place; the others as they fit, after `*shift` of them,
 * which this bounds. `stamp` changes whenever the table's rows do.
 */
void grid_fit(struct grid *grid, const struct table *table, uint64_t stamp,
              struct grid_request request, int *shift);
/* The column to sort by that is `step` (1 or -1) from the present one. */
size_t grid_next_column(const struct grid *grid, const struct table *table, int step);
/* Overwrites `indexes` with those of all the table's columns, from left to right. */
void grid_order_columns(const struct table *table, column_indexes *indexes);
enum column_choice grid_choice(const struct grid *grid, const struct column *column);
void grid_choose(struct grid *grid, const struct column *column, enum column_choice choice);
bool grid_shows_column(const struct grid *grid, size_t column);
bool grid_shows_field(const struct grid *grid, const struct table *table, enum field_id id);

struct rect grid_chart_area(const struct grid *grid, int y);
/* Up to the chart, whose colours a highlight would hide. */
int grid_text_width(const struct grid *grid);
/* The column whose heading is there, or -1. */
int grid_column_at(const struct grid *grid, int x, int y);
void grid_free(struct grid *grid);
