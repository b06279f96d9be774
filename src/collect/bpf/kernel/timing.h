/* Times each task's sleeps, its waits for a CPU and its system calls. */
#pragma once

#include "collect/bpf/kernel/state.h"

#define TALLY_PROBES 4
#define MORE_TALLY_PROBES 16

/* How a task's time off the CPU divides. */
struct absence {
    __u64 sleep_ns;
    __u64 latency_ns;
    __u64 throttled_ns; /* a part of the latency */
    __u32 sleep_key;
};

static __always_inline struct timing *timing_of(struct task_struct *task, enum miss miss)
{
    struct timing *timing =
        bpf_task_storage_get(&task_timing, task, NULL, BPF_LOCAL_STORAGE_GET_F_CREATE);
    if (!timing)
        note_miss(miss);
    return timing;
}

static __always_inline __u32 first_slot(__u32 key)
{
    return key * 0x9e3779b1 >> 16;
}

/* The slot that has the key or has just been given it, or -1. */
static __always_inline int claim(struct tally *tallies, __u32 slots, __u32 probes, __u32 key)
{
    __u32 first = first_slot(key);
    for (__u32 i = 0; i < probes; i++) {
        __u32 slot = (first + i) % slots;
        if (tallies[slot].key == key)
            return slot;
        if (!tallies[slot].key) {
            tallies[slot].key = key;
            return slot;
        }
    }
    return -1;
}

CHECKED_ONCE int claim_tally(struct detail *detail, __u32 key)
{
    return detail ? claim(detail->tallies, TALLY_SLOTS, TALLY_PROBES, key) : -1;
}

CHECKED_ONCE int claim_more(struct more_tallies *more, __u32 key)
{
    return more ? claim(more->tallies, MORE_TALLY_SLOTS, MORE_TALLY_PROBES, key) : -1;
}

/* Most threads use few calls, so the large table is made only for one that fills the small. */
static __always_inline struct tally *tally_of(struct task_struct *task, struct timing *timing,
                                              __u32 key, enum miss miss)
{
    timing->changed = true;
    struct tally *likely = &timing->detail.tallies[first_slot(key) % TALLY_SLOTS];
    if (likely->key == key)
        return likely;
    int slot = claim_tally(&timing->detail, key);
    if (slot >= 0)
        return &timing->detail.tallies[slot & (TALLY_SLOTS - 1)];
    struct more_tallies *more =
        bpf_task_storage_get(&task_tallies, task, NULL, BPF_LOCAL_STORAGE_GET_F_CREATE);
    slot = claim_more(more, key);
    if (more && slot >= 0)
        return &more->tallies[slot & (MORE_TALLY_SLOTS - 1)];
    note_miss(miss);
    return NULL;
}

static __always_inline __u32 call_key_of(struct task_struct *task, __u64 number)
{
    if (number >= KEY_NO_CALL)
        return KEY_NO_CALL;
    if (bpf_core_field_exists(((struct pt_regs *)0)->orig_ax))
        return number | (task->thread_info.status & X86_TS_COMPAT) / X86_TS_COMPAT * KEY_32_BIT;
    return number | (task->thread_info.flags & ARM64_TIF_32BIT) / ARM64_TIF_32BIT * KEY_32_BIT;
}

/* The registers that were saved on entry to the kernel say which call it is in. */
static __always_inline __u32 call_in_progress(struct task_struct *task)
{
    if (task->flags & (PF_KTHREAD | PF_IO_WORKER))
        return KEY_NO_CALL;
    struct pt_regs *regs = (struct pt_regs *)bpf_task_pt_regs(task);
    if (bpf_core_field_exists(regs->orig_ax))
        return call_key_of(task, regs->orig_ax);
    if (bpf_core_field_exists(regs->syscallno))
        return call_key_of(task, (__u32)regs->syscallno);
    return KEY_NO_CALL;
}

CHECKED_ONCE int describe_sleep(__u32 call, __u32 state, __u32 frozen, __u32 in_iowait)
{
    if (frozen || (state & (STATE_STOPPED | STATE_TRACED | STATE_FROZEN)))
        return KEY_SLEEP | KEY_STOPPED | KEY_NO_CALL;
    bool uninterruptible = (state & STATE_UNINTERRUPTIBLE) && call != KEY_NO_CALL;
    return KEY_SLEEP | call | (in_iowait ? KEY_IOWAIT : uninterruptible ? KEY_UNINTERRUPTIBLE : 0);
}

static __noinline __u32 sleep_key_of(struct task_struct *task, __u32 state)
{
    return describe_sleep(call_in_progress(task), state, BPF_CORE_READ_BITFIELD(task, frozen),
                          BPF_CORE_READ_BITFIELD(task, in_iowait));
}

/* For how long a quota, its own or an ancestor's, has held that queue up in all. */
static __always_inline __u64 throttled_total_ns(struct cfs_rq *queue, __u64 now_ns)
{
    __u64 total_ns = BPF_CORE_READ(queue, throttled_clock_self_time);
    __u64 since_ns = BPF_CORE_READ(queue, throttled_clock_self);
    return total_ns + (since_ns ? excess(now_ns, since_ns) : 0);
}

static __always_inline void note_departure(struct task_struct *task, struct timing *timing,
                                           __u32 sleep_key, __u64 now_ns)
{
    timing->switched_ns = now_ns;
    timing->runq_ns = task->sched_info.run_delay;
    timing->sleep_key = sleep_key;
    timing->away = true;
    timing->throttled_queue = NULL;
    struct cfs_rq *queue = task->se.cfs_rq;
    if (!bpf_core_field_exists(queue->throttled_clock_self))
        return;
    /* A kernel that throttles tasks lets a sleeper wake first, so that wait is no quota's. */
    bool may_be_held = bpf_core_field_exists(task->throttled)
                           ? task->throttled
                           : queue->throttled_clock_self | queue->throttled_clock_self_time;
    if (may_be_held) {
        timing->throttled_queue = queue;
        timing->throttled_ns = throttled_total_ns(queue, now_ns);
    }
}

static __always_inline bool is_followed(const struct timing *timing)
{
    return timing && timing->switched_ns >= settings.waits_since_ns;
}

/* For a task that is off the CPU until now. `timing` may be NULL. */
static __always_inline void divide_absence(struct task_struct *task, const struct timing *timing,
                                           __u64 now_ns, struct absence *absence)
{
    __u64 queued_ns = task->sched_info.last_queued;
    __u64 latency_ns = queued_ns ? excess(now_ns, queued_ns) : 0;
    absence->throttled_ns = 0;
    if (!is_followed(timing)) { /* it is new, or has been away since before we looked */
        __u64 away_ns = task->sched_info.pcount ? excess(now_ns, settings.waits_since_ns) : 0;
        absence->latency_ns = latency_ns;
        absence->sleep_ns = excess(away_ns, latency_ns);
        absence->sleep_key =
            settings.command_held ? KEY_SLEEP | KEY_HELD : sleep_key_of(task, STATE_INTERRUPTIBLE);
        return;
    }
    __u64 away_ns = excess(now_ns, timing->switched_ns);
    /* A move to another CPU's queue has put the wait until then into the total. */
    latency_ns += task->sched_info.run_delay - timing->runq_ns;
    absence->sleep_key = timing->sleep_key;
    absence->latency_ns = timing->sleep_key ? least(latency_ns, away_ns) : away_ns;
    absence->sleep_ns = away_ns - absence->latency_ns;
    struct cfs_rq *queue = timing->throttled_queue;
    if (bpf_core_field_exists(queue->throttled_clock_self) && queue)
        absence->throttled_ns = least(
            excess(throttled_total_ns(queue, now_ns), timing->throttled_ns), absence->latency_ns);
}

static __always_inline void copy_process_name(union name *to, struct task_struct *task)
{
    const __u64 *words = (const __u64 *)task->group_leader->comm;
    to->words[0] = task->pid ? words[0] : 0;
    to->words[1] = words[1];
}

/* Where all the slots are taken, the one with the least time makes way for more. */
CHECKED_ONCE int blame(struct detail *detail, const union name *name, __u64 cpu, __u64 ns)
{
    if (!detail || !name || !name->words[0])
        return 0;
    for (int i = 0; i < RIVAL_SLOTS; i++) {
        struct rival *rival = &detail->rivals[i];
        if (!((rival->name.words[0] ^ name->words[0]) | (rival->name.words[1] ^ name->words[1]) |
              (rival->cpu ^ cpu))) {
            rival->ns += ns;
            return 0;
        }
    }
    struct rival *smallest = &detail->rivals[0];
    for (int i = 1; i < RIVAL_SLOTS; i++)
        if (detail->rivals[i].ns < smallest->ns)
            smallest = &detail->rivals[i];
    if (smallest->ns < ns)
        *smallest = (struct rival){*name, ns, cpu};
    return 0;
}

/* Shares the end of a wait among those that had this CPU during it, latest first. */
CHECKED_ONCE int blame_recent_runs(struct detail *detail, struct cpu_state *cpu, __u64 number,
                                   __u64 wait_ns)
{
    for (__u64 i = 1; cpu && wait_ns && i <= RECENT_RUNS; i++) {
        __u64 at = (cpu->run_count - i) % RECENT_RUNS;
        __u64 share_ns = least(wait_ns, cpu->runs[at].ns);
        blame(detail, &cpu->runs[at].name, number, share_ns);
        wait_ns -= share_ns;
    }
    return 0;
}

CHECKED_ONCE int count_latency(struct detail *detail, __u64 ns)
{
    __u64 bucket = histogram_bucket(ns);
    barrier_var(bucket);
    if (!detail || bucket >= HISTOGRAM_BUCKETS)
        return 0;
    detail->latencies[bucket]++;
    if (ns > detail->longest_latency_ns)
        detail->longest_latency_ns = ns;
    return 0;
}

static __always_inline void note_arrival(struct task_struct *task, struct cpu_state *cpu,
                                         const struct rq *rq)
{
    struct timing *timing = timing_of(task, MISS_WAITS);
    if (!timing)
        return;
    __u64 now_ns = rq->clock;
    struct absence absence;
    divide_absence(task, timing, now_ns, &absence);
    timing->switched_ns = now_ns;
    timing->away = false;
    timing->changed = true;
    timing->detail.throttled_ns += absence.throttled_ns;
    count_latency(&timing->detail, absence.latency_ns);
    /* What it waited on another CPU's queue is not this one's doing. */
    __u64 here_ns = excess(now_ns, task->sched_info.last_queued);
    blame_recent_runs(&timing->detail, cpu, rq->cpu,
                      least(here_ns, absence.latency_ns - absence.throttled_ns));
    if (!absence.sleep_ns)
        return;
    struct tally *tally = tally_of(task, timing, absence.sleep_key, MISS_WAITS);
    if (tally)
        tally->ns += absence.sleep_ns;
}

static __always_inline void note_run(struct cpu_state *cpu, struct task_struct *task, __u64 now_ns)
{
    __u64 at = cpu->run_count++ % RECENT_RUNS;
    copy_process_name(&cpu->runs[at].name, task);
    cpu->runs[at].ns = now_ns - cpu->switched_ns;
    cpu->switched_ns = now_ns;
}

static __always_inline void describe_wait(struct progress *to, struct task_struct *task,
                                          const struct totals *totals, struct timing *timing)
{
    __u64 now_ns = totals->report.time_ns + findings.scheduler_lead_ns;
    if (is_followed(timing) ? !timing->away : totals->flags & TOTALS_ON_CPU)
        return;
    struct absence absence;
    divide_absence(task, timing, now_ns, &absence);
    to->sleep_key = absence.sleep_key;
    to->sleep_ns = absence.sleep_ns;
    to->throttled_ns = absence.throttled_ns;
    if (!totals->queued_since_ns)
        return;
    struct task_struct *holder = task->se.cfs_rq->rq->curr;
    copy_process_name(&to->rival.name, holder);
    to->rival.cpu = totals->cpu;
    to->rival.ns = least(excess(now_ns, holder->sched_info.last_arrival),
                         absence.latency_ns - absence.throttled_ns);
}

/*
 * A task that has not moved since the hook came gets no storage, as its registers will still tell
 * its sleep when it wakes. Only its state is gone by then, so an unusual one is noted now.
 */
static __always_inline struct timing *
note_unusual_absence(struct task_struct *task, const struct totals *totals, struct timing *timing)
{
    if (is_followed(timing) || (totals->flags & (TOTALS_ON_CPU | TOTALS_EXITING)))
        return timing;
    __u32 key = sleep_key_of(task, totals->state);
    if (totals->state && !(key & (KEY_STOPPED | KEY_UNINTERRUPTIBLE)))
        return timing;
    timing = timing_of(task, MISS_WAITS);
    __u64 since_ns = settings.waits_since_ns;
    if (timing && !is_followed(timing) && task->sched_info.pcount) {
        note_departure(task, timing, key, since_ns);
        /* A quota may have begun to hold it at any time, and its clock has run since then. */
        if (timing->throttled_queue)
            timing->throttled_ns = throttled_total_ns(timing->throttled_queue, since_ns);
    }
    return timing;
}

/* Returns the task's timing, or NULL if it has none. */
static __noinline struct timing *describe_progress(struct progress *to, struct task_struct *task,
                                                   const struct totals *totals)
{
    *to = (struct progress){.report = totals->report};
    to->report.kind = REPORT_PROGRESS;
    to->report.size = sizeof *to;
    struct timing *timing = bpf_task_storage_get(&task_timing, task, NULL, 0);
    if (settings.waits_since_ns) {
        timing = note_unusual_absence(task, totals, timing);
        describe_wait(to, task, totals, timing);
    }
    if (timing && settings.calls_since_ns && timing->called_ns >= settings.calls_since_ns) {
        to->call_key = timing->call_key;
        to->call_ns = excess(totals->report.time_ns, timing->called_ns);
    }
    return timing;
}
