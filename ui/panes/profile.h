/* The heaviest functions, objects or threads of the selected row. */
#pragma once

#include "base/map.h"
#include "profile/diff.h"
#include "profile/report.h"
#include "ui/pane.h"
#include "ui/widgets/prompt.h"

struct profile_pane {
    enum profile_grouping grouping;
    bool inclusive_order;
    struct prompt filter;
    uint64_t selected_key; /* 0 follows the heaviest */
    struct list list;
    struct profile_report report;
    struct profile_diff diff; /* if it is comparable, the report's entries are its changes */
    struct map call_costs;    /* by key, of the functions whose calls are counted */
    uint64_t stamp;
};

extern const struct pane profile_pane;

void profile_zoom(struct ui *ui, int unused);
void profile_regroup(struct ui *ui, int unused);
void profile_count_calls(struct ui *ui, int unused);
void profile_flip_order(struct ui *ui, int unused);
/* NULL where no function is selected. Valid until the next ui_sync. */
const struct profile_function *profile_selected_function(struct ui *ui);
