/* All of the history on one line, with a cursor at the moment on screen, and the ways to move in
 * it. */
#pragma once

#include "ui/pane.h"

void timeline_draw(struct ui *ui, struct rect area);
void timeline_click(struct ui *ui, int x);

void timeline_pause(struct ui *ui, int unused);
void timeline_to_end(struct ui *ui, int unused);
/* `direction` is -1 for the past and 1 for the future. */
void timeline_step(struct ui *ui, int direction);
void timeline_seek_finding(struct ui *ui, int direction);
void timeline_seek_peak(struct ui *ui, int direction);
