/* The top line: what is measured, when, and at what cost. */
#pragma once

#include "ui/pane.h"
#include "ui/state/playhead.h"

/* What measuring costs, in percent of one CPU. */
struct overhead {
    bool known, in_tasks_unknown;
    double own_pct, in_tasks_pct;
};

/* Over the window: one interval's cost jumps about too much to read. */
struct overhead header_overhead(const struct playhead *playhead);
void header_draw(struct ui *ui, struct rect area);
