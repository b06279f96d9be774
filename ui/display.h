/* All the panes, put together on one canvas. */
#pragma once

#include "ui/ui.h"

struct ui *display_create(struct session *session, const struct options *options);
void display_destroy(struct ui *ui);

/* Draws on the ui's canvas, which is blank and has the screen's size. */
void display_draw(struct ui *ui);
/* How soon to draw again even if nothing happens, or 0. */
uint64_t display_redraw_after_ns(const struct ui *ui);
