/* Turns the hooks' tallies for a task into the waits and system calls of one interval. */
#pragma once

#include "collect/bpf/reports.h"
#include "model/frame.h"

struct task_timing;

struct timing_trust {
    enum quality account; /* of its CPU time and its wait for a CPU */
    enum quality sleeps;
    uint64_t slack_ns; /* by how much its two readings can miss the interval's ends */
    enum throttle_clock throttle_clock;
};

/* Takes a report of progress or tallies. Makes `*place` if it is NULL. */
void task_timing_take(struct task_timing **place, const struct report *report);
/* Begins the next interval. Like the rest, accepts NULL. */
void task_timing_roll(struct task_timing *timing);
void task_timing_destroy(struct task_timing *timing);

/* Adds to what the scheduler's account has for this interval. */
void task_timing_count_usage(struct task_timing **timing, uint64_t cpu_ns, uint64_t runq_ns);
/* The states add up to `lived_ns`, unless running and queued alone are more. */
void task_timing_add_waits(const struct task_timing *timing, uint64_t lived_ns,
                           struct timing_trust trust, struct frame *frame, struct row *row);
uint64_t task_timing_call_count(const struct task_timing *timing);
void task_timing_add_calls(const struct task_timing *timing, enum quality quality,
                           struct frame *frame, struct row *row);
