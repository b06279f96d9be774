/*
 * Which fields a live run reads, and so which probes are on. That follows from the options and the
 * commands alone: a screen reads all that it could show, whatever its size, so that any column has
 * values after a rewind.
 */
#pragma once

#include "cli/options.h"

struct demand {
    field_set needed;    /* by the screen, the outputs, the formulas and the expectations */
    probe_set asked_for; /* by the probes' own options and commands */
};

void demand_init(struct demand *demand, const struct options *options,
                 const struct run_info *derived);
/* Follows a change of the metrics, which `derived` has. */
void demand_update(struct demand *demand, const struct options *options,
                   const struct run_info *derived);
/* All that is to be read. A probe is on, with all of its fields, if any of them is needed. */
field_set demand_fields(const struct demand *demand, const struct options *options);
