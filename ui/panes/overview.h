/* The timeline of a whole folder, drawn from its index, and the ways to move in it. */
#pragma once

#include "store/folder_index.h"
#include "ui/pane.h"

/* All zeroes shows the whole folder. */
struct overview {
    uint64_t zoom_ns; /* what one column covers; 0 while it fits the folder */
    uint64_t from_ns, slot_ns;
    struct rect strip;
    VEC(struct overview_slot) slots;
    uint64_t slots_stamp;
};

void overview_draw(struct ui *ui, struct rect area);
void overview_click(struct ui *ui, int x);
void overview_free(struct overview *overview);

void overview_pause(struct ui *ui, int unused);
void overview_to_end(struct ui *ui, int unused);
/* `direction` is 1 to zoom in. */
void overview_zoom(struct ui *ui, int direction);
/* `direction` is -1 for the past and 1 for the future. */
void overview_step(struct ui *ui, int direction);
void overview_step_column(struct ui *ui, int direction);
void overview_seek_finding(struct ui *ui, int direction);
void overview_seek_peak(struct ui *ui, int direction);
