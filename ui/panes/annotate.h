/* Inside one function: its hottest source lines, and each instruction's share of its samples. */
#pragma once

#include "profile/report.h"
#include "ui/pane.h"

struct annotate_pane {
    uint64_t function_key;
    /* Fixed at the first sample, so that the listing is prepared only once. */
    bool anchored;
    uint64_t object_id, anchor_offset;
    bool wants_hot; /* the cursor is to go to the next hot instruction, once there is a listing */
    size_t hot_rank;
    struct list list;
    struct profile_spots spots;
    uint64_t stamp;
};

extern const struct pane annotate_pane;

/* For the function that is selected in the active pane, or else in the profile. */
void annotate_open(struct ui *ui, int unused);
void annotate_next_hot(struct ui *ui, int unused);
