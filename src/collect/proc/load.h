/* How loaded the machine is: load averages, memory, pressure, troubles, and our container's limits.
 */
#pragma once

#include "collect/context.h"

enum {
    PRESSURE_COUNT = FIELD_PRESSURE_IO_NS - FIELD_PRESSURE_CPU_NS + 1
};

struct machine_load {
    struct cell values[FIELD_COUNT]; /* those of the machine, for the last interval */
    struct cell totals[FIELD_COUNT]; /* of the counters among them, since boot */
    struct cgroups memory_tree;
    char *memory_cgroup, *cpu_cgroup; /* ours, or NULL */
};

void machine_load_init(struct machine_load *load, struct context *context);
void machine_load_free(struct machine_load *load);
/* Ends an interval. Reads only what is wanted. */
void machine_load_read(struct machine_load *load, struct context *context);
