/* Paired readings of the system's clocks, for placing a frame against other traces. */
#pragma once

#include "model/frame.h"
#include "os/os.h"

void clocks_read_pairs(const struct os *os, clockid_t reference,
                       struct clock_pair pairs[FRAME_CLOCK_COUNT]);
/* How long the machine slept between two sets of readings. */
uint64_t clocks_suspended_ns(const struct clock_pair before[FRAME_CLOCK_COUNT],
                             const struct clock_pair after[FRAME_CLOCK_COUNT]);
