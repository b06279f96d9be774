/* Times each task's sleeps and its waits for a CPU. */
#pragma once

#include "collect/bpf/kernel/queues.h"
#include "collect/probes/waits_sleep.h"

#define RECENT_RUNS 8

struct task_waits {
    __u64 switched_ns; /* when it last got or left a CPU */
    /* The next four are as they were when it left. */
    __u64 runq_ns;
    __u64 migrations;
    __u64 throttled_ns;
    struct cfs_rq *throttled_queue; /* whose clock the last one is from, or NULL */
    __u32 sleep_key;                /* 0 if it left the CPU ready to run */
    bool away;
    bool changed; /* since `waits` was last sent */
    struct waits waits;
};

/* Who has had a CPU lately. */
struct cpu_runs {
    __u64 switched_ns;
    __u64 run_count;
    struct {
        union name name; /* empty for the idle task */
        __u64 ns;
    } runs[RECENT_RUNS];
};

/* How a task's time off the CPU divides. */
struct absence {
    __u64 sleep_ns;
    __u64 latency_ns;
    __u64 throttled_ns; /* a part of the latency */
    __u32 sleep_key;
};

TASK_TABLE(waits_table, struct task_waits, 1);
PER_CPU(waits_runs, struct cpu_runs, 1);

static __always_inline __u64 waits_since_ns(void)
{
    return settings.probes[PROBE_WAITS].scheduler_since_ns;
}

/* For how long a quota, its own or an ancestor's, has held that queue up in all. */
static __always_inline __u64 throttled_total_ns(struct cfs_rq *queue, __u64 now_ns)
{
    __u64 total_ns = BPF_CORE_READ(queue, throttled_clock_self_time);
    __u64 since_ns = BPF_CORE_READ(queue, throttled_clock_self);
    return total_ns + (since_ns ? excess(now_ns, since_ns) : 0);
}

static __always_inline void note_departure(struct task_struct *task, struct task_waits *own,
                                           __u32 sleep_key, __u64 now_ns)
{
    own->switched_ns = now_ns;
    own->runq_ns = task->sched_info.run_delay;
    own->migrations = task->se.nr_migrations;
    own->sleep_key = sleep_key;
    own->away = true;
    own->throttled_queue = NULL;
    struct cfs_rq *queue = task->se.cfs_rq;
    if (!bpf_core_field_exists(queue->throttled_clock_self))
        return;
    /* A kernel that throttles tasks lets a sleeper wake first, so that wait is no quota's. */
    bool may_be_held = bpf_core_field_exists(task->throttled)
                           ? task->throttled
                           : queue->throttled_clock_self | queue->throttled_clock_self_time;
    if (may_be_held) {
        own->throttled_queue = queue;
        own->throttled_ns = throttled_total_ns(queue, now_ns);
    }
}

static __always_inline bool is_followed(const struct task_waits *own)
{
    return own->switched_ns >= waits_since_ns();
}

/*
 * How long the task has waited for a CPU, given what the kernel says. After a move in its sleep
 * that may be far too long; see queues.h.
 */
static __always_inline __u64 checked_latency_ns(struct task_struct *task, __u64 left_ns,
                                                __u64 now_ns, __u64 latency_ns)
{
    const struct ledger *ledger = may_delay_dequeue() ? ledger_of(task) : NULL;
    if (!ledger)
        return latency_ns;
    if (ledger->moved_in_sleep == switches_of(task) + 1)
        return 0;
    return ledger->woken_ns > left_ns ? least(latency_ns, excess(now_ns, ledger->woken_ns))
                                      : latency_ns;
}

/* For a task that is off the CPU until now. */
static __always_inline void divide_absence(struct task_struct *task, const struct task_waits *own,
                                           __u64 now_ns, struct absence *absence)
{
    __u64 queued_ns = task->sched_info.last_queued;
    __u64 latency_ns = queued_ns ? excess(now_ns, queued_ns) : 0;
    absence->throttled_ns = 0;
    if (!is_followed(own)) { /* it is new, or has been away since before we looked */
        __u64 away_ns = task->sched_info.pcount ? excess(now_ns, waits_since_ns()) : 0;
        latency_ns = checked_latency_ns(task, 0, now_ns, latency_ns);
        absence->latency_ns = latency_ns;
        absence->sleep_ns = excess(away_ns, latency_ns);
        absence->sleep_key = settings.probes[PROBE_WAITS].command_held
                                 ? KEY_SLEEP | KEY_HELD
                                 : sleep_key_of(task, STATE_INTERRUPTIBLE);
        return;
    }
    __u64 away_ns = excess(now_ns, own->switched_ns);
    /* A move to another CPU's queue has put the wait until then into the total. */
    latency_ns += task->sched_info.run_delay - own->runq_ns;
    bool seen_leaving = own->switched_ns != waits_since_ns();
    if (!seen_leaving || own->migrations != task->se.nr_migrations)
        latency_ns = checked_latency_ns(task, own->switched_ns, now_ns, latency_ns);
    absence->sleep_key = own->sleep_key;
    absence->latency_ns = own->sleep_key ? least(latency_ns, away_ns) : away_ns;
    absence->sleep_ns = away_ns - absence->latency_ns;
    struct cfs_rq *queue = own->throttled_queue;
    if (bpf_core_field_exists(queue->throttled_clock_self) && queue)
        absence->throttled_ns = least(excess(throttled_total_ns(queue, now_ns), own->throttled_ns),
                                      absence->latency_ns);
}

static __always_inline void copy_process_name(union name *to, struct task_struct *task)
{
    const __u64 *words = (const __u64 *)task->group_leader->comm;
    to->words[0] = task->pid ? words[0] : 0;
    to->words[1] = words[1];
}

/* Where all the slots are taken, the one with the least time makes way for more. */
CHECKED_ONCE int blame(struct waits *waits, const union name *name, __u64 cpu, __u64 ns)
{
    if (!waits || !name || !name->words[0])
        return 0;
    for (int i = 0; i < RIVAL_SLOTS; i++) {
        struct rival *rival = &waits->rivals[i];
        if (!((rival->name.words[0] ^ name->words[0]) | (rival->name.words[1] ^ name->words[1]) |
              (rival->cpu ^ cpu))) {
            rival->ns += ns;
            return 0;
        }
    }
    struct rival *smallest = &waits->rivals[0];
    for (int i = 1; i < RIVAL_SLOTS; i++)
        if (waits->rivals[i].ns < smallest->ns)
            smallest = &waits->rivals[i];
    if (smallest->ns < ns)
        *smallest = (struct rival){*name, ns, cpu};
    return 0;
}

/* Shares the end of a wait among those that had this CPU during it, latest first. */
CHECKED_ONCE int blame_recent_runs(struct waits *waits, struct cpu_runs *cpu, __u64 number,
                                   __u64 wait_ns)
{
    for (__u64 i = 1; cpu && wait_ns && i <= RECENT_RUNS; i++) {
        __u64 at = (cpu->run_count - i) % RECENT_RUNS;
        __u64 share_ns = least(wait_ns, cpu->runs[at].ns);
        blame(waits, &cpu->runs[at].name, number, share_ns);
        wait_ns -= share_ns;
    }
    return 0;
}

CHECKED_ONCE int count_latency(struct waits *waits, __u64 ns)
{
    __u64 bucket = histogram_bucket(ns);
    barrier_var(bucket);
    if (!waits || bucket >= HISTOGRAM_BUCKETS)
        return 0;
    waits->latencies[bucket]++;
    if (ns > waits->longest_latency_ns)
        waits->longest_latency_ns = ns;
    return 0;
}

CHECKED_ONCE int tally_sleep(struct waits *waits, __u32 key, __u64 ns)
{
    if (!waits)
        return 0;
    int slot = claim_slot(waits->sleeps, SLEEP_SLOTS, SLEEP_SLOTS, key);
    barrier_var(slot);
    if (slot >= 0)
        waits->sleeps[slot & (SLEEP_SLOTS - 1)].ns += ns;
    else
        waits->untallied_ns += ns;
    return 0;
}

static __always_inline void note_arrival(struct task_struct *task, struct cpu_runs *cpu,
                                         const struct rq *rq)
{
    struct task_waits *own = find_record(&waits_table, (__u64)task);
    if (!own)
        return;
    __u64 now_ns = rq->clock;
    struct absence absence;
    divide_absence(task, own, now_ns, &absence);
    own->switched_ns = now_ns;
    own->away = false;
    own->changed = true;
    own->waits.throttled_ns += absence.throttled_ns;
    count_latency(&own->waits, absence.latency_ns);
    /* What it waited on another CPU's queue is not this one's doing. */
    __u64 here_ns = excess(now_ns, task->sched_info.last_queued);
    blame_recent_runs(&own->waits, cpu, rq->cpu,
                      least(here_ns, absence.latency_ns - absence.throttled_ns));
    if (absence.sleep_ns)
        tally_sleep(&own->waits, absence.sleep_key, absence.sleep_ns);
}

static __always_inline void note_run(struct cpu_runs *cpu, struct task_struct *task, __u64 now_ns)
{
    __u64 at = cpu->run_count++ % RECENT_RUNS;
    copy_process_name(&cpu->runs[at].name, task);
    cpu->runs[at].ns = now_ns - cpu->switched_ns;
    cpu->switched_ns = now_ns;
}

SEC("tp_btf/sched_switch")
int waits_switch(__u64 *arguments)
{
    bool preempted = arguments[0] & 1;
    struct task_struct *leaving = (struct task_struct *)arguments[1];
    struct task_struct *arriving = (struct task_struct *)arguments[2];
    __u32 only = 0;
    struct cpu_runs *cpu = bpf_map_lookup_elem(&waits_runs, &only);
    if (!cpu || !settings.probes[PROBE_WAITS].since_ns)
        return 0;
    const struct rq *rq = arriving->se.cfs_rq->rq;
    note_run(cpu, leaving, rq->clock);
    struct task_waits *own = leaving->pid ? find_record(&waits_table, (__u64)leaving) : NULL;
    if (own) {
        __u32 state = preempted ? 0 : leaving->__state;
        note_departure(leaving, own, state ? sleep_key_of(leaving, state) : 0, rq->clock);
    }
    if (arriving->pid)
        note_arrival(arriving, cpu, rq);
    return 0;
}

static __noinline void describe_wait(struct wait_in_progress *to, struct task_struct *task,
                                     const struct totals *totals, struct task_waits *own)
{
    __u64 now_ns = totals->report.time_ns + facts.scheduler_lead_ns;
    if (is_followed(own) ? !own->away : totals->flags & TOTALS_ON_CPU)
        return;
    struct absence absence;
    divide_absence(task, own, now_ns, &absence);
    to->sleep_key = absence.sleep_key;
    to->sleep_ns = absence.sleep_ns;
    to->throttled_ns = absence.throttled_ns;
    if (!totals->queued_since_ns || !absence.latency_ns)
        return;
    struct task_struct *holder = BPF_CORE_READ(task, se.cfs_rq, rq, curr);
    if (BPF_CORE_READ(holder, pid))
        BPF_CORE_READ_INTO(&to->rival.name.text, holder, group_leader, comm);
    to->rival.cpu = totals->cpu;
    to->rival.ns = least(excess(now_ns, BPF_CORE_READ(holder, sched_info.last_arrival)),
                         absence.latency_ns - absence.throttled_ns);
}

/*
 * The registers of a task that has not moved since the hook came will still tell its sleep when it
 * wakes. Only its state is gone by then, so an unusual one is noted now.
 */
static __noinline void note_unusual_absence(struct task_struct *task, const struct totals *totals,
                                            struct task_waits *own)
{
    if (is_followed(own) || (totals->flags & (TOTALS_ON_CPU | TOTALS_EXITING)))
        return;
    /* One that is ready now may have slept for most of that time, so it has a key too. */
    __u32 key = sleep_key_of(task, totals->state ? totals->state : STATE_INTERRUPTIBLE);
    if ((totals->state && !(key & (KEY_STOPPED | KEY_UNINTERRUPTIBLE))) ||
        !task->sched_info.pcount || is_followed(own))
        return;
    note_departure(task, own, key, waits_since_ns());
    /* A quota may have begun to hold it at any time, and its clock has run since then. */
    if (own->throttled_queue)
        own->throttled_ns = throttled_total_ns(own->throttled_queue, waits_since_ns());
}

static __always_inline void waits_prepare(__u64 task)
{
    if (!make_record(&waits_table, task))
        note_miss(MISS_OF_PROBE + PROBE_WAITS);
}

static __always_inline void waits_forget(__u64 task)
{
    delete_record(&waits_table, task);
    delete_record(&waits_processes, task);
}

static __always_inline bool waits_report(struct seq_file *walk, struct task_struct *task,
                                         const struct totals *totals)
{
    struct task_waits *own = find_record(&waits_table, (__u64)task);
    if (!own && walk) { /* there was no memory for it at its birth */
        note_miss(MISS_OF_PROBE + PROBE_WAITS);
        make_record(&waits_table, (__u64)task);
    }
    if (!own)
        return true;
    struct wait_in_progress progress = {0};
    note_unusual_absence(task, totals, own);
    describe_wait(&progress, task, totals, own);
    if (!send_part(walk, totals, REPORT_WAIT_IN_PROGRESS, &progress.report, sizeof progress))
        return false;
    if (!own->changed)
        return true;
    own->changed = false;
    if (!send_part(walk, totals, REPORT_WAITS, &own->waits.report, sizeof own->waits)) {
        own->changed = true;
        return false;
    }
    own->waits.longest_latency_ns = 0;
    __builtin_memset(own->waits.rivals, 0, sizeof own->waits.rivals);
    return true;
}
