/*
 * What the collector decides about a run: its settings, its CPUs and its current intervals. The
 * collector, the planner and the pipeline write it. Sources read it through their context.
 */
#pragma once

#include "collect/budget.h"
#include "collect/config.h"
#include "collect/interval.h"
#include "os/topology.h"

/* What a source can do besides counting. A source declares it when it opens. */
struct abilities {
    bool takes_command_time; /* it corrects its totals by `command_cpu_ns` */
    bool splits_cpus;        /* it can say what the target did on each CPU */
    field_set hooked;        /* of FIELDS_WAITS and FIELDS_SYSCALLS, the fields that it can give */
};

struct run_state {
    struct abilities abilities; /* of all the sources together */
    bool hidden_tasks;          /* /proc hides other users' tasks */

    field_set fields; /* the wanted fields */
    uint64_t interval_ns;
    bool exact;
    struct budget budget;
    enum alertness alertness;
    bool list_idle;
    bool spare_counter; /* leave a hardware counter for the sampler */

    struct topology topology;
    struct cpulist counted_cpus; /* the target's CPUs that are online */
    struct cpulist shown_cpus;   /* the target's CPUs that have ever been online */
    bool cpus_changed;           /* a CPU came or went in the closing interval */

    bool running;             /* counters are enabled */
    bool command_held;        /* at the last start, the command had not yet run its exec */
    uint64_t command_cpu_ns;  /* of the ended command and all of its descendants; 0 if unknown */
    struct interval *open;    /* the interval under way, or NULL */
    struct interval *closing; /* an interval that has ended but is not complete yet, or NULL */
};
