/*
 * What keeps the hooks that are always there within a strict budget. Each CPU has an allowance of
 * faults, migrations and new threads. Past it, a hook leaves the rest to the kernel's own totals.
 */
#pragma once

#include "collect/bpf/cpus.h"

struct rations {
    /* Borrowed. */
    const struct kernel_view *view;
    struct hooked_cpus *cpus;

    uint64_t granted_ns; /* on the run's clock */
};

/* Follows a change of what the user has asked for. */
void rations_update(struct rations *rations);
/* After each read. */
void rations_renew(struct rations *rations);
/* Whenever the ring has woken us: rests the fault events of the CPUs that have spent theirs. */
void rations_rest_spent(struct rations *rations);
