/* What was zoomed into, over time: the sort column large, and the other columns beside it. */
#pragma once

#include "ui/pane.h"

void plot_draw(struct ui *ui, struct rect area);
