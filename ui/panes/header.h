/* The two lines at the top: what is measured and how, and the one thing most worth knowing. */
#pragma once

#include "ui/pane.h"

void header_draw(struct ui *ui, struct rect area);
void header_draw_note(struct ui *ui, struct rect area);
