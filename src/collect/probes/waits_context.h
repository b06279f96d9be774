/*
 * In the BPF program: tells whether a hook runs for the current task, or in an interrupt that only
 * landed on it. The kernel's preempt count says so exactly. No helper reads that, but like the run
 * queue it is a per-CPU variable, and user space knows how far apart the two are.
 */
#pragma once

#include "collect/bpf/kernel/state.h"
#include "collect/probes/kernel_types.h"
#include "collect/probes/waits_records.h"

#define SERVING_SOFTIRQ 0x100
#define MOST_TIMER_BASES 3

const volatile struct per_cpu_places per_cpu_places;

enum context {
    CONTEXT_UNKNOWN,
    CONTEXT_TASK,
    CONTEXT_SOFTIRQ,
    CONTEXT_HARDIRQ,
};

static __always_inline void *per_cpu_variable(struct task_struct *current, __s32 distance)
{
    return (void *)current->se.cfs_rq->rq + distance;
}

static __always_inline enum context context_of(struct task_struct *current)
{
    struct task_struct___probe *more = more_of(current);
    __u32 count = 0;
    if (bpf_core_field_exists(more->thread_info.preempt.count))
        count = more->thread_info.preempt.count;
    else if (!per_cpu_places.preempt_count ||
             bpf_probe_read_kernel(&count, sizeof count,
                                   per_cpu_variable(current, per_cpu_places.preempt_count)))
        return CONTEXT_UNKNOWN;
    if (count & per_cpu_places.hardirq_bits)
        return CONTEXT_HARDIRQ;
    /* PREEMPT_RT can preempt a softirq, so it keeps that part of the count in the task. */
    if (bpf_core_field_exists(more->softirq_disable_cnt))
        count |= more->softirq_disable_cnt;
    return count & SERVING_SOFTIRQ ? CONTEXT_SOFTIRQ : CONTEXT_TASK;
}

/* The idle task, or a thread that runs a device's interrupt handler: "irq/24-eth0". */
static __always_inline bool stands_for_interrupts(struct task_struct *task)
{
    return !task->pid || ((task->flags & PF_KTHREAD) && task->comm[0] == 'i' &&
                          task->comm[1] == 'r' && task->comm[2] == 'q' && task->comm[3] == '/');
}

#define IS_RUNNING(bases, index) (BPF_CORE_READ(bases, clock_base[index].running) != NULL)

/* Whether the innermost interrupt is running a timer's function. */
static __noinline bool is_in_timer(struct task_struct *current, enum context context)
{
    if (!per_cpu_places.hrtimer_bases)
        return false;
    struct hrtimer_cpu_base___probe *bases =
        per_cpu_variable(current, per_cpu_places.hrtimer_bases);
    if (context == CONTEXT_HARDIRQ)
        return IS_RUNNING(bases, 0) || IS_RUNNING(bases, 1) || IS_RUNNING(bases, 2) ||
               IS_RUNNING(bases, 3);
    if (IS_RUNNING(bases, 4) || IS_RUNNING(bases, 5) || IS_RUNNING(bases, 6) ||
        IS_RUNNING(bases, 7))
        return true;
    __u32 size = bpf_core_type_size(struct timer_base___probe);
    for (__u32 i = 0; i < MOST_TIMER_BASES && i * size < per_cpu_places.timer_bases_size; i++) {
        struct timer_base___probe *wheel =
            per_cpu_variable(current, per_cpu_places.timer_bases + i * size);
        if (BPF_CORE_READ(wheel, running_timer))
            return true;
    }
    return false;
}
