/* All of the history on one line, with a cursor at the moment on screen, and the ways to move in
 * it. */
#pragma once

#include "ui/pane.h"

#define TIMELINE_LABEL_WIDTH 10

void timeline_draw(struct ui *ui, struct rect area);
void timeline_click(struct ui *ui, int x);

/* Holds the frame at that position of the history. */
void timeline_go_to(struct ui *ui, uint64_t position);
/* Holds the moment that a seek in a folder has just reached. */
void timeline_hold_sought(struct ui *ui);
/* `text` is as --from takes it. */
void timeline_go_to_time(struct ui *ui, const char *text);
/* The index of the nearest peak from `here` in `direction`, or `here` if there is none. */
uint64_t timeline_find_peak(double (*value)(const void *series, uint64_t index), const void *series,
                            uint64_t count, uint64_t here, int direction);

void timeline_pause(struct ui *ui, int unused);
void timeline_to_end(struct ui *ui, int unused);
/* `direction` is -1 for the past and 1 for the future. */
void timeline_step(struct ui *ui, int direction);
void timeline_seek_finding(struct ui *ui, int direction);
void timeline_seek_peak(struct ui *ui, int direction);
