/* Three lists to pick from: the columns to show, the column to sort by, and whose tasks to list. */
#pragma once

#include "ui/pane.h"

/* One is open at a time. */
struct chooser {
    struct list list;
    uint64_t user_key; /* under the cursor, since users come and go; 0 for all */
};

extern const struct pane columns_pane, sort_pane, users_pane;

/* Opens one of the three, or closes it if it is open. */
void chooser_open(struct ui *ui, int page);
void chooser_toggle_column(struct ui *ui, int unused);
void chooser_reset_columns(struct ui *ui, int unused);
void chooser_sort(struct ui *ui, int unused);
void chooser_pick_user(struct ui *ui, int unused);
