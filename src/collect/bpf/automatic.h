/*
 * The probes that nobody asked for, which run for the findings' sake while the budget has room.
 * Each has an allowance of events for every CPU. The kernel's hook cuts the probe off when that is
 * spent, so a sudden storm costs a few milliseconds and not an interval.
 */
#pragma once

#include "collect/bpf/cpus.h"
#include "collect/bpf/hooks.h"

struct automatic {
    /* Borrowed. */
    struct kernel_view *view;
    struct hooks *hooks;
    struct hooked_cpus *cpus;

    probe_set refused;
    probe_set starting;   /* once the read is over */
    probe_set stopping;   /* likewise */
    probe_set suspected;  /* the last frame has a sign of a trouble that these would name */
    expense_set expenses; /* of the probes that were planned last */
    bool needs_probes, has_probes; /* they are to be loaded, and have been */
    bool waits_dropped;
    enum alertness planned_for;
    uint64_t planned_ns;
    uint64_t started_ns[PROBE_COUNT]; /* on the run's clock; 0 for never */
    probe_set were_cut;               /* the last time that they ran */
    uint64_t missed_ns[PROBE_COUNT];  /* of the closing interval */
};

/* Begins to load the probes' hooks, on another thread, unless the machine is too large for them. */
void automatic_prepare(struct automatic *automatic, uint64_t tasks);
/* Takes them over if they have loaded. That can wait 90 ms for the kernel, so no reading has it. */
void automatic_take_probes(struct automatic *automatic);
/* Whenever the ring has woken us: detaches the hooks that have spent their allowance. */
void automatic_detach_spent(struct automatic *automatic);

/* These come in this order for each interval. The CPUs have been read before the first. */
void automatic_before_read(struct automatic *automatic, struct interval *interval, uint64_t tasks);
void automatic_after_read(struct automatic *automatic);
/* Marks the fields that were measured for a part of the time, and looks for signs of trouble. */
void automatic_finish_frame(struct automatic *automatic, struct frame *frame);
