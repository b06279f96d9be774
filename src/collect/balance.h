/*
 * Makes an interval's rows add up to its total. The sources have left one cell for each row and
 * slot by then, so nothing here depends on how a cell was measured.
 */
#pragma once

#include "collect/interval.h"

/* Leaves the slot's final total in the interval, and returns its unattributed part. CPU time first.
 */
struct cell balance_slot(struct counted_event *counted, struct interval *interval, size_t slot);
