/*
 * Who waits for whom. Gives the rows of a frame their edges, and adds a row outside the totals for
 * each task that those lead to and that has none. See model/wait_edges.h.
 */
#pragma once

#include "collect/bpf/rows.h"

/* For a frame whose tasks have their wait states. */
void edges_add(const struct rows *rows, const struct interval *interval, struct frame *frame);
