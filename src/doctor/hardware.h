/* Hardware counters, tried on a loop of known length. */
#pragma once

#include "doctor/trial.h"
#include "table/value.h"

/* The workload's first process runs this many in user mode, and its child twice as many. */
#define LOOP_INSTRUCTIONS 20000000

struct loop_counts {
    struct cell total, parent, rows; /* instructions: of both, of the first, of all task rows */
    struct cell cycles;
};

/* False, with the reason, if the source cannot be had or we have no loop for this architecture. */
bool hardware_count_loop(const struct os *os, struct catalog *catalog, enum source_kind source,
                         struct loop_counts *counts, struct error *error);
bool hardware_loop_is_right(const struct loop_counts *counts);

struct loop_shares {
    struct value shares[TOPDOWN_SHARE_LIMIT];
    size_t count;
    struct value of_slots; /* their slots in percent of the core's own count, where it has one */
};

/* False, with the reason, where there is no top-down. */
bool hardware_share_loop(const struct os *os, struct catalog *catalog, struct loop_shares *shares,
                         struct error *error);
bool hardware_shares_are_right(const struct loop_shares *shares);

/* Appends what a bug report needs to know of the processor and its PMUs. */
void hardware_describe(const struct os *os, struct strbuf *out);
