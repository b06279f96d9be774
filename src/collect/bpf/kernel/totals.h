/* Copies the totals that the kernel keeps for a task. */
#pragma once

#include "collect/bpf/kernel/counters.h"
#include "collect/bpf/kernel/holdings.h"
#include "collect/bpf/kernel/queues.h"

/* A pointer that the verifier knows is followed directly, which is several times faster. */
#define GET(from, member) (known ? (from)->member : BPF_CORE_READ(from, member))
/* For a member whose width differs among kernels. */
#define GET_BITS(from, member)                                                                     \
    (known ? BPF_CORE_READ_BITFIELD(from, member) : BPF_CORE_READ_BITFIELD_PROBED(from, member))

/* The number that a `struct pid` has in our namespace, or 0. */
CHECKED_ONCE int number_of(__u64 address)
{
    struct pid *pid = (struct pid *)address;
    struct upid *ours = (void *)&pid->numbers[0] + facts.pid_level * 2 * sizeof(__u64);
    __u64 words[2];
    if (BPF_CORE_READ(pid, level) < facts.pid_level ||
        bpf_probe_read_kernel(words, sizeof words, ours))
        return 0;
    return words[1] == facts.pid_namespace ? (int)words[0] : 0;
}

static __always_inline void copy_ids(struct totals *to, struct task_struct *task, bool known)
{
    struct task_struct *parent = BPF_CORE_READ(task, real_parent);
    if (!facts.pid_level) {
        to->tid = GET(task, pid);
        to->pid = GET(task, tgid);
        to->ppid = BPF_CORE_READ(parent, tgid);
        return;
    }
    to->tid = number_of((__u64)BPF_CORE_READ(task, thread_pid));
    to->pid = number_of((__u64)BPF_CORE_READ(task, group_leader, thread_pid));
    to->ppid = number_of((__u64)BPF_CORE_READ(parent, group_leader, thread_pid));
}

static __always_inline void copy_labels(struct totals *to, struct task_struct *task, bool known)
{
    struct signal_struct *signal = GET(task, signal);
    to->uid = BPF_CORE_READ(task, real_cred, euid.val);
    to->threads = GET(signal, nr_threads);
    to->cgroup_id = BPF_CORE_READ(task, cgroups, dfl_cgrp, kn, id);
    struct task_group *group = GET(task, sched_task_group);
    struct cgroup *cgroup = GET(group, css.cgroup);
    struct kernfs_node *node = GET(cgroup, kn);
    to->cpu_cgroup_id = GET(node, id);
    to->born_ns = GET(task, start_time);
    bpf_core_read(to->name, sizeof to->name, &task->comm);
}

static __always_inline void copy_state(struct totals *to, struct task_struct *task, bool known)
{
    __u32 flags = GET(task, flags);
    to->state = GET(task, __state) | GET(task, exit_state);
    to->flags = (flags & PF_EXITING) / PF_EXITING * TOTALS_EXITING |
                (flags & PF_KTHREAD) / PF_KTHREAD * TOTALS_KERNEL_THREAD |
                (GET_BITS(task, on_cpu) & 1) * TOTALS_ON_CPU |
                ((GET_BITS(task, on_rq) + 3) / 4 & 1) * TOTALS_ON_QUEUE |
                GET_BITS(task, in_iowait) * TOTALS_IN_IOWAIT;
}

/* In this order, a tick or a switch in between makes time late and never counts it twice. */
static __always_inline void copy_times(struct totals *to, struct task_struct *task, bool known)
{
    struct cfs_rq *queue = GET(task, se.cfs_rq);
    struct rq *rq = GET(queue, rq);
    to->cpu = GET(rq, cpu);
    to->cpu_ns = GET(task, se.sum_exec_runtime);
    to->runq_ns = GET(task, sched_info.run_delay);
    to->arrived_ns = GET(task, sched_info.last_arrival);
    barrier();
    __u64 billed_ns = GET(task, se.exec_start);
    to->queued_since_ns = GET(task, sched_info.last_queued);
    barrier();
    /* Tasks are billed on a clock that leaves out interrupts and stolen time. */
    billed_ns -= GET(rq, clock_task);
    barrier();
    to->billed_until_ns = billed_ns + GET(rq, clock);
    to->user_tick_ns = GET(task, utime);
    to->system_tick_ns = GET(task, stime);
}

static __always_inline void copy_totals(struct totals *to, struct task_struct *task, bool known)
{
    to->report.task = (__u64)task;
    to->report.time_ns = bpf_ktime_get_ns();
    copy_ids(to, task, known);
    copy_labels(to, task, known);
    copy_state(to, task, known);
    copy_times(to, task, known);
    to->switches = GET(task, nvcsw) + GET(task, nivcsw);
    to->migrations = GET(task, se.nr_migrations);
    to->minor_faults = GET(task, min_flt);
    to->major_faults = GET(task, maj_flt);
    to->end = (struct process_end){0};
    if (to->flags & TOTALS_EXITING)
        copy_end(&to->end, to->report.task);
    if (bpf_core_field_exists(task->ioac.read_bytes)) {
        to->read_bytes = GET(task, ioac.read_bytes);
        to->write_bytes = GET(task, ioac.write_bytes);
        to->cancelled_write_bytes = GET(task, ioac.cancelled_write_bytes);
    }
}

/* Completes the totals from the program's own memory, and sets their size. `ledger` may be NULL. */
CHECKED_ONCE int copy_ledger(struct long_totals *to, const struct ledger *ledger)
{
    if (!to)
        return 0;
    struct totals *totals = &to->totals;
    totals->report.size = sizeof *totals + settings.counter_count * sizeof(struct counter_value);
    if (!copy_counters(to) || !ledger)
        totals->flags |= TOTALS_UNCOUNTED;
    for (int kind = 0; kind < FAULT_KINDS; kind++)
        totals->faults[kind] = ledger ? ledger->faults[kind] : 0;
    totals->unchecked_sleeps = 0;
    if (!ledger)
        return 0;
    correct_queue_time(totals, ledger);
    if (is_enrolled(ledger))
        totals->flags |= TOTALS_IN_TARGET;
    if (ledger->summed)
        totals->flags |= TOTALS_SUMMED;
    return 0;
}

/* As they were saved on entry to the kernel. */
static __always_inline void copy_registers(struct totals *to, struct task_struct *task)
{
    struct pt_regs *regs = (struct pt_regs *)bpf_task_pt_regs(task);
    if (bpf_core_field_exists(regs->bp)) {
        to->frame_pointer = BPF_CORE_READ(regs, bp);
    } else if (bpf_core_field_exists(regs->syscallno)) {
        to->frame_pointer = BPF_CORE_READ(regs, regs[ARM64_FRAME_POINTER]);
        to->return_address = BPF_CORE_READ(regs, regs[ARM64_LINK_REGISTER]);
    }
}

/* Without its ledger's part. NULL for a task outside our pid namespace. */
static __noinline struct long_totals *draft_totals(struct task_struct *task, __u32 kind)
{
    struct long_totals *draft = bpf_map_lookup_elem(&drafts, &kind);
    if (!draft)
        return NULL;
    draft->totals.report.kind = kind;
    copy_totals(&draft->totals, task, true);
    if (kind == REPORT_WALKED && settings.reads_registers)
        copy_registers(&draft->totals, task);
    /* One that has been reaped has no number in any. */
    return !draft->totals.tid && task->thread_pid ? NULL : draft;
}

static __always_inline __u64 size_of_totals(const struct totals *totals)
{
    __u64 size = totals->report.size;
    barrier_var(size);
    return least(size, sizeof(struct long_totals));
}
