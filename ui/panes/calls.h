/* One function between its callers and its callees. */
#pragma once

#include "profile/report.h"
#include "ui/pane.h"

struct calls_pane {
    uint64_t function_key;
    uint64_t selected_key; /* of a caller or callee; 0 for the function itself */
    bool selected_caller;
    struct list list; /* the callers, the function, the callees */
    struct profile_calls calls;
    uint64_t stamp;
};

extern const struct pane calls_pane;

void calls_open(struct ui *ui, uint64_t function_key);
void calls_follow(struct ui *ui, int unused);
/* NULL where there is none. Valid until the next ui_sync. */
const struct profile_function *calls_selected_function(struct ui *ui);
