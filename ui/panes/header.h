/* The top line: what is measured, when, and at what cost. */
#pragma once

#include "ui/pane.h"

void header_draw(struct ui *ui, struct rect area);
