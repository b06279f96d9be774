/* Which sleeps to look at, how closely, and in what order. */
#pragma once

#include "collect/stuck/chains.h"

/*
 * Appends at most `limit`, the most urgent first, and marks those sleepers as asked about. Without
 * an interval, it only takes chains further.
 */
void questions_choose(struct context *context, const struct chains *chains,
                      const struct interval *interval, uint64_t time_ns, size_t limit,
                      look_list *questions);
/* Moves what a look has found to its sleeper, if that is still in the same sleep. */
void questions_take_answer(struct context *context, struct look *look);
