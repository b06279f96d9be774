/*
 * Waiting time: the stack at a task's switch-out, weighed by the time until it runs again. A wait
 * that outlasts an interval is charged to each interval in turn.
 *
 * Time spent ready to run goes to PROFILE_RUNNABLE_NAME. That is all of a preempted task's wait.
 * No record says when a sleeper was woken, but the scheduler's account has each thread's time on
 * the run queue, so the rest of that is taken from its sleeps, evenly by wake-up. What those cannot
 * give is taken from a sleep that seems to be still going on.
 */
#pragma once

#include "collect/context.h"
#include "collect/sample/trace.h"

/* In the order in which they take their part of the time on the run queue. */
enum wait_kind {
    WAIT_PREEMPTED,
    WAIT_WOKEN,
    WAIT_UNDER_WAY, /* a sleep, unless the task has been woken and still has no CPU */
};

/* One thread's waits of a kind in one interval, with one stack, held back until it is sealed. */
struct held_waits {
    uint64_t interval_start_ns;
    struct profile_hit hit;
    enum wait_kind kind;
    uint64_t count;
};

struct off_cpu {
    struct context *context;
    struct map by_task; /* waits under way, by task id */
    VEC(struct held_waits) held;
    struct map held_index;
};

void off_cpu_begin(struct off_cpu *off_cpu, struct task *task, const struct trace *trace, int cpu);
/* The record that follows the sample: it says whether the wait is for a CPU, and has our clock. */
void off_cpu_note_switch(struct off_cpu *off_cpu, const struct task *task,
                         const struct record *record);
void off_cpu_end(struct off_cpu *off_cpu, const struct task *task, uint64_t time_ns);
/* Charges those that are still waiting, up to the end of the interval. */
void off_cpu_cut(struct off_cpu *off_cpu, struct interval *interval);
/* Completes the interval's profile, once its rows have their accounts. */
void off_cpu_seal(struct off_cpu *off_cpu, struct interval *interval);
/* Forgets the waits under way, as after lost records, when any may have ended unseen. */
void off_cpu_clear(struct off_cpu *off_cpu);
void off_cpu_free(struct off_cpu *off_cpu);
