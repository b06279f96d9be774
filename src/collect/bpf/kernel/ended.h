/*
 * Keeps totals whole when the ring is full. A task's ledger has its counts as last reported, and
 * what an ended task did after that goes into a sum, which needs no room for each task.
 */
#pragma once

#include "collect/bpf/kernel/counters.h"
#include "collect/bpf/kernel/queues.h"

/* CPUs note their births in no order, and each write costs the others a cache line. */
#define BRIEF_MARGIN_NS 50000000

struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(max_entries, 256);
    __type(key, __u64);
    __type(value, struct ended_work);
} ended_sums SEC(".maps");

CHECKED_ONCE int settle_count(__u64 *reported, __u64 now, __u64 *sum)
{
    if (!reported || (__s64)(now - *reported) <= 0)
        return 0;
    if (sum)
        __sync_fetch_and_add(sum, now - *reported);
    *reported = now;
    return 0;
}

/* Notes that user space has these totals: from their report, or through `sum` if there is one. */
CHECKED_ONCE int settle(const struct long_totals *whole, struct ledger *ledger,
                        struct ended_work *sum)
{
    if (!whole || !ledger)
        return 0;
    const struct totals *totals = &whole->totals;
    const __u64 now[WORK_KINDS] = {
        [WORK_CPU_NS] = totals->cpu_ns,
        [WORK_SYSTEM_NS] = totals->system_tick_ns,
        [WORK_RUNQ_NS] = totals->runq_ns,
        [WORK_SWITCHES] = totals->switches,
        [WORK_MIGRATIONS] = totals->migrations,
        [WORK_READ_BYTES] = totals->read_bytes,
        [WORK_WRITE_BYTES] = totals->write_bytes,
        [WORK_CANCELLED_BYTES] = totals->cancelled_write_bytes,
        [WORK_FAULTS + FAULTS_ALL] = totals->faults[FAULTS_ALL],
        [WORK_FAULTS + FAULTS_MINOR] = totals->faults[FAULTS_MINOR],
        [WORK_FAULTS + FAULTS_MAJOR] = totals->faults[FAULTS_MAJOR],
    };
    /* A sleeper has no news, and most tasks of a walk are sleepers. */
    if (now[WORK_CPU_NS] == ledger->reported[WORK_CPU_NS] && !(totals->flags & TOTALS_ON_CPU) &&
        now[WORK_SWITCHES] == ledger->reported[WORK_SWITCHES])
        return 0;
    for (int kind = 0; kind < WORK_KINDS; kind++)
        settle_count(&ledger->reported[kind], now[kind], sum ? &sum->of[kind] : NULL);
    FOREACH_BLOCK (block) {
        struct counter_block *own = find_record(&counters_table, totals->report.task + block);
        for (__u64 i = 0, at = block * BLOCK_COUNTERS; own && i < BLOCK_COUNTERS; i++, at++)
            settle_count(&own->reported[i], whole->counters[at].count,
                         sum ? &sum->counters[at] : NULL);
    }
    return 0;
}

static __always_inline __u64 sum_key_of(const struct totals *totals, const struct ledger *ledger)
{
    switch (settings.sum_key) {
    case SUM_BY_ENROLMENT:
        return is_enrolled(ledger);
    case SUM_BY_USER:
        return totals->uid;
    case SUM_BY_CGROUP:
        return totals->cgroup_id;
    default:
        return 0;
    }
}

/* Not for a hook of the scheduler. From now on, all of the task's work goes this way. */
CHECKED_ONCE int add_to_sum(const struct long_totals *whole, struct ledger *ledger)
{
    if (!whole || !ledger) {
        note_miss(MISS_EXIT);
        return 0;
    }
    if (!ledger->summed) /* an ended task soon loses its user and its cgroup */
        ledger->sum_key = sum_key_of(&whole->totals, ledger);
    ledger->summed = true;
    struct ended_work *sum = make_record(&ended_sums, ledger->sum_key);
    if (!sum || (whole->totals.flags & TOTALS_UNCOUNTED))
        note_miss(MISS_EXIT);
    return settle(whole, ledger, sum);
}

/* Whether it was born past its CPU's allowance of threads, and no walk has seen it since. */
static __always_inline bool is_brief_thread(const struct task_struct *task,
                                            const struct ledger *ledger)
{
    return !ledger && task->pid != task->tgid &&
           task->start_time > settings.rations.brief_since_ns &&
           task->start_time < settings.rations.brief_until_ns;
}

/* At a thread's birth. If this returns true, it gets no records. */
static __always_inline bool leave_thread_out(const struct task_struct *task)
{
    if (!settings.rations.brief_since_ns || take_ration(this_cpu(), RATION_THREADS))
        return false;
    if (task->start_time + BRIEF_MARGIN_NS > settings.rations.brief_until_ns)
        settings.rations.brief_until_ns = task->start_time + 2 * BRIEF_MARGIN_NS;
    note_miss(MISS_WAKEUP);
    return true;
}

static __always_inline void add_work(struct ended_work *sum, enum work_kind kind, __u64 amount)
{
    if (amount)
        __sync_fetch_and_add(&sum->of[kind], amount);
}

/*
 * Not for a hook of the scheduler. While the hooks are being replaced they run twice, and the
 * second run finds no ledger for any thread, so it gets NULL.
 */
static __always_inline struct ended_work *sum_of_brief_thread(const struct task_struct *task)
{
    if (options.hooks != settings.rations.summing_hooks)
        return NULL;
    struct ended_work *sum = make_record(&ended_sums, KEY_OF_BRIEF_THREADS | task->tgid);
    if (!sum)
        note_miss(MISS_EXIT);
    return sum;
}

/* At its exit. Its faults are the kernel's own count. */
static __always_inline void sum_brief_counts(const struct task_struct *task)
{
    struct ended_work *sum = sum_of_brief_thread(task);
    if (!sum)
        return;
    add_work(sum, WORK_SWITCHES, switches_of(task) + 1); /* its last one is yet to come */
    add_work(sum, WORK_FAULTS + FAULTS_ALL, task->min_flt + task->maj_flt);
    add_work(sum, WORK_FAULTS + FAULTS_MINOR, task->min_flt);
    add_work(sum, WORK_FAULTS + FAULTS_MAJOR, task->maj_flt);
    if (!bpf_core_field_exists(task->ioac.read_bytes))
        return;
    add_work(sum, WORK_READ_BYTES, task->ioac.read_bytes);
    add_work(sum, WORK_WRITE_BYTES, task->ioac.write_bytes);
    add_work(sum, WORK_CANCELLED_BYTES, task->ioac.cancelled_write_bytes);
}

/* When it is freed, since the scheduler bills a task as it leaves its CPU. */
static __always_inline void sum_brief_times(const struct task_struct *task)
{
    struct ended_work *sum = sum_of_brief_thread(task);
    if (!sum)
        return;
    add_work(sum, WORK_CPU_NS, task->se.sum_exec_runtime);
    add_work(sum, WORK_SYSTEM_NS, task->stime);
    add_work(sum, WORK_MIGRATIONS, task->se.nr_migrations);
    /* After a move, a long wait could be all sleep: see queues.h. */
    if (!may_delay_dequeue() || !task->se.nr_migrations ||
        task->sched_info.run_delay <= task->se.sum_exec_runtime)
        add_work(sum, WORK_RUNQ_NS, task->sched_info.run_delay);
}
