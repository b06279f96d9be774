/*
 * Where the selected row's time went: its states, the calls that it sleeps in, and how long it
 * waited for a CPU each time.
 */
#pragma once

#include "model/field.h"
#include "ui/pane.h"

struct why_pane {
    enum field_id selected; /* a state; if it is none, the longest wait */
    enum field_id listed[FIELD_WAIT_OTHER - FIELD_WAIT_RUNNING + 1];
    struct list list;
};

extern const struct pane why_pane;

/* Opens the flame graph of the stacks behind the selected state. */
void why_show_stacks(struct ui *ui, int unused);
