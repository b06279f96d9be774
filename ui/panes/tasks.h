/* The table of tasks, each with a sparkline of the sort column. */
#pragma once

#include "ui/pane.h"
#include "ui/panes/grid.h"

extern const struct pane tasks_pane;

void tasks_zoom(struct ui *ui, int unused);
/* Brings the grid up to date while another pane hides the tasks. */
void tasks_fit_columns(struct ui *ui);
/* Selects the first task, if there is one. */
void tasks_select_first(struct ui *ui);
/* Sorts by the heading at that point, if there is one. */
bool tasks_sort_by_click(struct ui *ui, const struct grid *grid, int x, int y);
/* Why there is no frame to show. */
const char *tasks_absence(const struct ui *ui);
