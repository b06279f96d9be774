/* Every CPU as a row of the table's columns. */
#pragma once

#include "ui/pane.h"
#include "ui/panes/grid.h"

struct ranked_cpu {
    size_t index; /* in the frame's CPUs */
    double rank;  /* the lowest comes first */
};

struct cpus_pane {
    struct list list;
    struct grid grid;
    bool sorted; /* by the sort column; else by number */
    VEC(struct ranked_cpu) order;
};

extern const struct pane cpus_pane;

void cpus_zoom(struct ui *ui, int unused);
/* Narrows the main screen to one CPU. */
void cpus_zoom_into(struct ui *ui, int32_t cpu);
