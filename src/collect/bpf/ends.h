/* Passes on how processes ended, from their threads' reports to the registry. */
#pragma once

#include "collect/bpf/rows.h"

/* For the processes that have a row in the frame. */
void ends_take(const struct rows *rows, struct interval *interval, const struct frame *frame);
