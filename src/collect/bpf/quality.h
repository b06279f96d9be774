/* Marks the cells that miss something, and adds up an interval's rows. */
#pragma once

#include "collect/bpf/rows.h"

/* After rows_finish. */
void quality_mark_and_sum(const struct rows *rows, struct interval *interval);
