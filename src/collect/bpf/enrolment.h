/*
 * Tells the kernel which tasks are in a named target. The kernel then follows their births for
 * itself, so the target stays whole while ratetop is stalled and perf's records are lost.
 */
#pragma once

#include "collect/bpf/view.h"

struct enrolment {
    struct kernel_view *view;
    uint64_t since_ns; /* on the kernel's clock; an earlier report speaks of the last command */
};

/* Tells the kernel how to tell the target's tasks from the others, with none enrolled yet. */
void enrolment_reset(struct enrolment *enrolment);
/* For each report: enrols a task that only the scope has, and adopts one that only the kernel has.
 */
void enrolment_match(const struct enrolment *enrolment, const struct totals *totals);
