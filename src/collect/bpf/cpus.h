/*
 * Each CPU's perf events, as the program needs them, and its own totals. The three fault events run
 * a handler at each fault; any other event has a lane, where the switch hook reads it.
 */
#pragma once

#include "collect/bpf/accounts.h"
#include "collect/bpf/costs.h"
#include "collect/bpf/program.h"
#include "collect/context.h"
#include "collect/counters/counter_set.h"

struct hooked_cpu {
    bool open;
    struct counter_set counters;
    int fault_fds[FAULT_KINDS];
    uint64_t faults_enabled_ns; /* of the first fault event that is open */
    struct cpu_totals last;
    bool governed; /* in this interval, its counters are charged to no task */
    bool reopen;
    uint64_t switches; /* in the last interval */
    /* Of the interval being read: merged into the cells of tasks that ran there. */
    uint64_t system_ns;                             /* of the target, so far in this interval */
    uint64_t reported_switches, reported_faults[2]; /* likewise, from the tasks' own totals */
    uint64_t counted_switches, counted_faults[FAULT_KINDS];
    bool was_governed;
    struct cell fault_marks[FAULT_KINDS];
    struct cell lane_marks[COUNTER_LIMIT];
};

struct hooked_cpus {
    struct context *context;
    struct program *program;
    VEC(struct hooked_cpu) cpus;                  /* by number */
    size_t lanes[COUNTER_LIMIT];                  /* each one's slot, or SLOT_CPU if it is free */
    size_t lane_count;                            /* none from here on has ever been used */
    struct counter_value coverage[COUNTER_LIMIT]; /* each one's times on all CPUs, as last read */
    uint64_t hardware_read_ns;
};

void hooked_cpus_free(struct hooked_cpus *cpus);
struct hooked_cpu *hooked_cpus_at(struct hooked_cpus *cpus, int number);

/* Whether any of the events that are counted has a mark there. */
bool hooked_cpu_has_marks(const struct hooked_cpus *cpus, const struct hooked_cpu *cpu);

/* A task's count, scaled by its own times or, where it has none, by those of the whole machine. */
struct cell hooked_cpus_scale(const struct hooked_cpus *cpus, size_t lane,
                              struct counter_value change);

/* False if all are taken. */
bool hooked_cpus_give_lane(struct hooked_cpus *cpus, size_t slot);
size_t hooked_cpus_lanes_in_use(const struct hooked_cpus *cpus);
/* Follows a change of the events. */
void hooked_cpus_update(struct hooked_cpus *cpus);
void hooked_cpus_set_running(struct hooked_cpus *cpus);

/* Where the target is the machine, this gives the interval its CPUs' counts and their totals. */
void hooked_cpus_read(struct hooked_cpus *cpus, struct interval *interval,
                      struct workload *workload);
/* For each change of a task that counts for that CPU. */
void hooked_cpus_note_change(struct hooked_cpus *cpus, int number, const struct change *change);
/* Where a CPU's events did not count, as on one that has just come online, its tasks' totals do. */
void hooked_cpus_fill_gaps(struct hooked_cpus *cpus, struct interval *interval);
void hooked_cpus_begin_interval(struct hooked_cpus *cpus);
/* Once the reports have been handled: follows CPUs that came or went, and storms of switches. */
void hooked_cpus_maintain(struct hooked_cpus *cpus, struct interval *interval);
