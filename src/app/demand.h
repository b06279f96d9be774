/* Which fields a live run reads: only those that someone shows, sorts by, judges or writes. */
#pragma once

#include "cli/options.h"

struct demand {
    field_set written; /* by all but the screen */
    field_set shown;
    bool waits, syscalls;
};

/* Finds `written` for a run with the metrics of `derived`. Call it again when those change. */
void demand_find_written(struct demand *demand, const struct options *options,
                         const struct run_info *derived);
/* All that is to be read. */
field_set demand_fields(const struct demand *demand, const struct options *options);
