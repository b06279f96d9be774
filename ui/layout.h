/* Where each pane goes, as plain arithmetic. A pane with no room gets an empty rectangle. */
#pragma once

#include "ui/pane.h"

#define LAYOUT_FINDING_ROWS 3
#define TIMELINE_ROWS 2
/* A profile that cannot have more lines than this has a title and its top functions. */
#define LAYOUT_BRIEF_ROWS 2

struct layout_request {
    int width, height;
    bool timeline;
    bool plot;           /* in place of the meters */
    enum pane_id detail; /* the pane under the tasks; PANE_TASKS for none */
    bool output;
    int cpu_count;
    bool machine;        /* memory, load and pressure */
    int finding_rows;    /* above the tasks, which give them up; at most LAYOUT_FINDING_ROWS */
    int evidence_rows;   /* in place of the findings; on a short screen, also of the meters */
    bool timeline_marks; /* the timeline would like a line more, which a tall screen gives it */
    bool tasks_first;    /* on a short screen the meters and the profile shrink for the tasks */
    bool detail_wanted;  /* the user has turned to it, so it keeps its share all the same */
    int status_rows;     /* that the status would like */
    int task_rows;       /* the tasks leave what they do not need to the detail */
};

struct layout {
    struct rect header, timeline, machine, status, bar;
    struct rect body; /* all of the tiles, for a view that fills the screen */
    struct rect tiles[PANE_TILE_COUNT];
};

struct layout layout_compute(const struct layout_request *request);

/* How CPUs fill an area: meters in columns or, where those cannot fit, a heat grid. */
struct cpu_grid {
    bool heat;
    int columns, rows;
    int cell_width;
    int cpus_per_cell; /* above 1 only where even one character for each CPU is too many */
};

#define HEAT_LABEL_WIDTH 5

struct cpu_grid layout_cpu_grid(int cpu_count, int width, int most_rows);
