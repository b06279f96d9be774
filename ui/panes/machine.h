/* The machine as a whole: memory, swap, load, I/O wait, steal, pressure, a container's limits. */
#pragma once

#include "ui/pane.h"

/* Whether the frame on screen has any of it. */
bool machine_is_known(const struct ui *ui);
void machine_draw(struct ui *ui, struct rect area);
