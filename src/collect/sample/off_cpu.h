/*
 * Waiting time: the stack at a task's switch-out, weighed by the time until it runs again. A wait
 * that outlasts an interval is charged to each interval in turn.
 */
#pragma once

#include "collect/context.h"
#include "collect/sample/trace.h"

struct off_cpu {
    struct context *context;
    struct symbols *symbols;
    struct map by_task; /* by task id */
};

void off_cpu_begin(struct off_cpu *off_cpu, struct task *task, const struct trace *trace, int cpu,
                   uint64_t time_ns);
void off_cpu_end(struct off_cpu *off_cpu, const struct task *task, uint64_t time_ns);
/* Charges those that are still waiting, up to the end of the interval. */
void off_cpu_cut(struct off_cpu *off_cpu, struct interval *interval);
/* Forgets them all, as after lost records, when any may have ended unseen. */
void off_cpu_clear(struct off_cpu *off_cpu);
