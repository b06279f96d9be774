/* The cells of the events that the scheduler's account has: CPU time, switches, moves and faults.
 */
#pragma once

#include "collect/context.h"

/* The bpf source's `hand_over`. */
void cells_from_accounts(struct source *source, struct interval *interval, size_t slot);
