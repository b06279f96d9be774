/*
 * A clock samples by a timer, which wakes an idle CPU as often as it interrupts a busy one. So the
 * sampler is stopped on a CPU that has been idle for a while without a context switch, and the next
 * switch there starts it again.
 */
#pragma once

#include "collect/perf/record_event.h"

/* Kept once made: closing an event gives the kernel work, which would sound the next alarm. */
struct quiet_cpu {
    int cpu;
    int sampler_fd;
    int alarm_fd; /* writes a record at each switch */
    struct ring alarm;
    bool armed;   /* the alarm is enabled */
    bool stopped; /* the sampler is; the alarm then wakes the loop */
};

/* All zeroes has none. */
struct idle_cpus {
    struct cpulist sampled; /* since `since_ns`, whoever ran there */
    uint64_t since_ns;      /* 0 to start afresh */
    VEC(uint64_t) busy_ns;  /* since then, by CPU number */
    VEC(struct quiet_cpu) quiet;
};

/* For a running sampler of a clock, once the interval that has ended has its CPUs' busy time. */
void idle_cpus_review(struct idle_cpus *idle, const struct record_event *sampler,
                      struct interval *interval);
/* Starts the sampler again where something has run. */
void idle_cpus_check(struct idle_cpus *idle, const struct context *context);
/* Before the sampler is stopped, started or replaced. Leaves it as it is. */
void idle_cpus_forget(struct idle_cpus *idle, const struct context *context);
