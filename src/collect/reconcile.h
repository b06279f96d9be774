/*
 * Chooses, for each cell that both have, between perf's counters and the scheduler's account, and
 * makes the rows add up to the total.
 *
 * CPU time is the scheduler's: perf's clock stops during a switch and runs on while a hypervisor
 * has the CPU, so it only ever stands in as an estimate. Other events are perf's, and the account
 * stands in where the counters missed something.
 */
#pragma once

#include "collect/context.h"

/*
 * Leaves the final cells of that slot in the interval's counts, and returns what is unattributed.
 * CPU time must come first.
 */
struct cell reconcile_slot(struct context *context, struct interval *interval, size_t slot);
