/*
 * One CPU's perf events, as the program needs them: up to three fault events, which run a handler
 * at each fault, and the counters that the switch hook reads. Knows no interval.
 */
#pragma once

#include "collect/bpf/counters.h"
#include "collect/bpf/view.h"
#include "collect/counters/counter_set.h"

struct cpu_events {
    const struct kernel_view *view;
    const struct hooked_counters *hooked;
    int cpu;
    bool open;
    bool governed; /* its counters are charged to no task */
    struct counter_set counters;
    int fault_fds[FAULT_KINDS];
    bool faults_wanted[FAULT_KINDS];
    bool faults_rest;           /* the fault events are disabled, to save their cost */
    bool faults_rested;         /* they were at some time since the last reading */
    int pulse_fd;               /* meanwhile, an event that only shows that the CPU's still count */
    uint64_t faults_enabled_ns; /* of that, or else of the first fault event that is open */
    struct cpu_totals last;
    bool has_baseline;         /* `last` is from the start of this interval */
    bool holds_old_counts;     /* the program still has the last count of a closed counter */
    unsigned broken_intervals; /* for how many in a row some event has been missing */
};

/* What a CPU did since its last reading. */
struct cpu_reading {
    bool stalled; /* its events are frozen, as after it has been offline */
    bool faults_rested;
    uint64_t switches, idle_switches;
    struct cell faults[FAULT_KINDS];      /* by perf's count */
    uint64_t charged_faults[FAULT_KINDS]; /* those that the handler saw */
    struct counter_reading counters;
    struct counter_value idle_counters[COUNTER_LIMIT];
};

enum event_role fault_role(enum fault_kind kind);
/* Whether the budget limits the fault events: it is strict, and nobody has asked for them. */
bool faults_are_rationed(const struct context *context);

struct cpu_events cpu_events_make(const struct kernel_view *view,
                                  const struct hooked_counters *hooked, int cpu);
/* Opens all events of a closed CPU, or follows a change of the events. */
void cpu_events_update(struct cpu_events *events);
/* For a CPU that joins while counting is on. */
void cpu_events_reopen(struct cpu_events *events);
/* Once an interval: tries again the events that could not be opened or enabled. */
void cpu_events_repair(struct cpu_events *events);
void cpu_events_close(struct cpu_events *events);

/* Takes the counters with these indexes, a bit for each, from the switch hook. */
void cpu_events_drop_counters(struct cpu_events *events, uint32_t indexes);
void cpu_events_set_running(struct cpu_events *events);
void cpu_events_set_governed(struct cpu_events *events, bool governed);
void cpu_events_rest_faults(struct cpu_events *events, bool rest);

/*
 * `waited_ns` have passed since the last reading. Returns false if what the CPU did in that time is
 * not known. A closed CPU gives only its switches.
 */
bool cpu_events_read(struct cpu_events *events, uint64_t waited_ns, struct cpu_reading *reading);
