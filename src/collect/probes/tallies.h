/* What the kernel's running tallies have gained in an interval. */
#pragma once

#include "base/common.h"
#include "collect/probes/tally_records.h"

#define TALLY_LIST_LIMIT 320

/* The two readings of a task between which an interval lies. */
enum reading_side {
    BEFORE,
    NOW,
};

struct tally_list {
    struct tally items[TALLY_LIST_LIMIT];
    size_t count;
};

/* Appends the difference for each slot that is in use. */
void tallies_list_changes(struct tally_list *list, const struct tally *before,
                          const struct tally *now, size_t count);
/*
 * A tally gets a sleep or a call whole, as it ends. So what was in progress when the interval began
 * is taken away, and what is in progress now is added. A key of 0 means that nothing was.
 */
void tallies_add_progress(struct tally_list *list, struct tally before, struct tally now);
