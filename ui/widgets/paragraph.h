/* Text broken into lines at spaces. */
#pragma once

#include "ui/canvas.h"

/* Puts the start of `text` that fits `width` cells in `line`, and returns the rest. */
const char *paragraph_break(const char *text, int width, bool ascii, struct strbuf *line);
/* Removes the lines that it fills from `area`. Where that is too small, the last is cut short. */
void paragraph_draw(struct canvas *canvas, struct rect *area, style look, const char *text);
/* How many lines it takes at that width. */
int paragraph_height(const char *text, int width, bool ascii);
