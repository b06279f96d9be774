/*
 * The CPUs' part of an interval. For the whole machine a CPU counts its own faults, switches and
 * counters, hidden tasks included. For any other target its cells are sums of the tasks' changes.
 */
#pragma once

#include "collect/bpf/costs.h"
#include "collect/bpf/cpu_events.h"
#include "collect/bpf/known_tasks.h"
#include "collect/budget.h"

struct hooked_cpu {
    struct cpu_events events;
    bool stalled; /* at the last reading, so its events must be opened again */

    /* From the last reading: how far the counts of the tasks that ran there can be trusted. */
    struct cell fault_marks[FAULT_KINDS];
    struct cell counter_marks[COUNTER_LIMIT];
    bool was_governed, faults_rested;
    uint64_t switches;       /* up to the last reading, also on a CPU that is not counted */
    uint64_t charged_faults; /* likewise, of all kinds together */
    /* What lives and migrations cost it between the last two readings, and since. */
    uint64_t standing_ns, unbilled_ns;

    /* Of this interval. */
    struct cpu_tally {
        uint64_t switches, faults[FAULT_KINDS]; /* as the CPU counted them */
        uint64_t task_switches, task_faults[2]; /* from the target's changes, like the next */
        uint64_t system_ns;
    } tally;
};

struct hooked_cpus {
    const struct kernel_view *view;
    struct hooked_counters counters;
    VEC(struct hooked_cpu) cpus; /* by number */
};

void hooked_cpus_free(struct hooked_cpus *cpus);
struct hooked_cpu *hooked_cpus_at(struct hooked_cpus *cpus, int number);

/* False if every index is taken. */
bool hooked_cpus_add_counter(struct hooked_cpus *cpus, size_t slot);
/* Follows a change of the events. */
void hooked_cpus_update(struct hooked_cpus *cpus);
void hooked_cpus_set_running(struct hooked_cpus *cpus);

/* Whether the CPUs count this for themselves, so that rows add nothing to the total. */
bool hooked_cpus_count_kind(const struct hooked_cpus *cpus, enum usage_kind kind);
/* Whether that CPU's marks spoil any event that is counted. */
bool hooked_cpus_has_marks(struct hooked_cpus *cpus, int number);

/* These come in this order for each interval. */
void hooked_cpus_begin_interval(struct hooked_cpus *cpus);
void hooked_cpus_read(struct hooked_cpus *cpus, struct interval *interval,
                      struct workload *workload);
/* Adds what a task of the target did on that CPU. */
void hooked_cpus_add_change(struct hooked_cpus *cpus, struct interval *interval, int number,
                            const struct change *change);
/* Notes the cost of a report of a life or a migration. */
void hooked_cpus_charge(struct hooked_cpus *cpus, struct interval *interval, int number,
                        uint64_t ns);
/*
 * Follows CPUs that came or went, events that failed, and storms of switches or faults. The
 * `probes` are the automatic ones' expenses, which come first.
 */
void hooked_cpus_maintain(struct hooked_cpus *cpus, struct interval *interval, expense_set probes);
/* Those of the `wanted` hooks that some CPU cannot afford. The `off` ones were dropped before. */
expense_set hooked_cpus_unaffordable(struct hooked_cpus *cpus, const struct interval *interval,
                                     expense_set wanted, expense_set off);
/* Where a CPU's events did not count, as on one that has just come online, its tasks' totals do. */
void hooked_cpus_fill_gaps(struct hooked_cpus *cpus, struct interval *interval);
/* Merges `usage` into those of the CPU's cells that are sums of tasks' changes. */
void hooked_cpus_add_usage(const struct hooked_cpus *cpus, struct interval *interval, int number,
                           const struct usage *usage);
