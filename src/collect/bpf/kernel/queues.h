/*
 * Takes sleep out of the kernel's total of waiting for a CPU.
 *
 * From Linux 6.12 a task that goes to sleep may stay on its CPU's queue for a moment. If it is
 * moved to another CPU in that moment, the kernel notes it as queued, and so takes the rest of the
 * sleep for a wait. A hook on wake-ups measures that error exactly. It costs every wake-up, so user
 * space attaches it only when such moves happen; a moved sleep that ends without it is "unchecked".
 */
#pragma once

#include "collect/bpf/kernel/state.h"

static __always_inline bool may_delay_dequeue(void)
{
    return bpf_core_field_exists(((struct sched_entity *)0)->sched_delayed);
}

static __always_inline __u64 switches_of(const struct task_struct *task)
{
    return task->nvcsw + task->nivcsw;
}

static __always_inline void note_moved_sleeper(struct ledger *ledger, __u64 switches)
{
    if (ledger->moved_in_sleep && ledger->moved_in_sleep != switches + 1)
        ledger->unchecked_sleeps++;
    ledger->moved_in_sleep = switches + 1;
    facts.sleepers_moved++;
}

static __always_inline void correct_queue_time(struct totals *totals, const struct ledger *ledger)
{
    __u64 moved = ledger->moved_in_sleep;
    bool has_woken = !totals->state || moved != totals->switches + 1;
    totals->unchecked_sleeps = ledger->unchecked_sleeps + (moved && has_woken);
    totals->runq_ns -= ledger->false_queue_ns;
}

/* The task's sleep ends now, so an older time of queueing is from before that. */
static __always_inline void check_wakeup(struct task_struct *task, __u64 now_ns)
{
    __u64 queued_ns = task->sched_info.last_queued;
    if (!queued_ns || queued_ns >= now_ns)
        return;
    struct ledger *ledger = ledger_of(task);
    if (!ledger)
        return;
    /* While hooks are being replaced, two can see one wake-up. */
    ledger->false_queue_ns +=
        excess(now_ns, queued_ns > ledger->woken_ns ? queued_ns : ledger->woken_ns);
    ledger->woken_ns = now_ns;
    if (ledger->moved_in_sleep == switches_of(task) + 1)
        ledger->moved_in_sleep = 0;
}

SEC("tp_btf/sched_wakeup")
int queues_wakeup(struct task_struct **argument)
{
    struct task_struct *task = *argument;
    check_wakeup(task, task->se.cfs_rq->rq->clock);
    return 0;
}
