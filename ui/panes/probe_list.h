/* The handlers of a probe's pane whose state begins with its one `struct list`. */
#pragma once

#include "ui/pane.h"

void probe_list_move(struct ui *ui, enum motion motion);
bool probe_list_click(struct ui *ui, int x, int y);
bool probe_list_back(struct ui *ui);
