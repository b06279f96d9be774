/* Sending a signal to the selected process: pick one, then confirm. Renicing it. */
#pragma once

#include "model/frame.h"
#include "ui/pane.h"

struct signal_pane {
    struct frame *target; /* holds the process as it was when the pane opened */
    struct list list;
};

extern const struct pane signal_pane;

void signal_open(struct ui *ui, int unused);
/* Adds `step` to the nice value of the selected thread, or of every thread of the process. */
void signal_renice(struct ui *ui, int step);
void signal_pick(struct ui *ui, int unused);
