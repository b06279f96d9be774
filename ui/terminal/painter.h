/*
 * Shows canvases through ncurses, on a thread of its own. A terminal that stops reading holds up
 * only that thread, which afterwards shows the newest canvas and skips the others.
 */
#pragma once

#include "base/error.h"
#include "ui/canvas.h"

struct painter;

/* Takes over ncurses, fresh from newterm. Nothing else may call it until painter_stop. */
struct painter *painter_start(bool color, struct error *error);
/* Gives the terminal back, however long that takes. */
void painter_stop(struct painter *painter);

/* How many colours it uses; 0 for none. */
int painter_colors(const struct painter *painter);
/* Copies the canvas. Only what differs is sent to the terminal, unless `afresh`. */
void painter_show(struct painter *painter, const struct canvas *canvas, bool afresh);
/* Gives the terminal back until the next painter_show. Waits at most a second for that. */
void painter_release(struct painter *painter);
/* What undoes all that the painter does to the terminal, for after a crash. */
const char *painter_reset_sequence(const struct painter *painter);

/* Whether another job has the terminal. */
bool painter_is_in_background(void);
