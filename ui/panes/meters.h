/* The load of each CPU: meters, or a heat grid where there are too many for those. */
#pragma once

#include "ui/layout.h"

struct meters_pane {
    int cursor; /* an index into the frame's CPUs */
    struct rect area;
    struct cpu_grid grid;
};

extern const struct pane meters_pane;

void meters_zoom(struct ui *ui, int unused);
