/* Times each task's sleeps and its waits for a CPU, and notes what ends them. */
#pragma once

#include "collect/bpf/kernel/queues.h"
#include "collect/probes/waits_disks.h"
#include "collect/probes/waits_reclaim.h"

/* A task that runs for longer between two sleeps has done more than look, even in a busy VM. */
#define LONGEST_RETRY_NS 1000000

/* Room for a walk's work, as the stack is too small. */
struct waits_draft {
    struct queued queued;
    struct cause rival;
};

PER_CPU(waits_drafts, struct waits_draft, 1);

/* How a task's time off the CPU divides. */
struct absence {
    __u64 sleep_ns;
    __u64 latency_ns;
    __u64 throttled_ns; /* a part of the latency */
    __u32 sleep_key;
};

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

/* Shares the end of a wait among those that had this CPU during it, latest first. */
CHECKED_ONCE int blame_earlier_runs(struct edge_table *table, struct cpu_runs *cpu, __u64 wait_ns)
{
    for (__u64 i = 2; cpu && wait_ns && i <= RECENT_RUNS; i++) {
        __u64 at = (cpu->run_count - i) % RECENT_RUNS;
        struct charge charge = {least(wait_ns, cpu->runs[at].ns), .now_ns = cpu->switched_ns};
        if (cpu->runs[at].cause.tag)
            add_edge(table, &cpu->runs[at].cause, &charge);
        wait_ns -= charge.ns;
    }
    return 0;
}

/* `here_ns` of it was on this CPU's queue. */
CHECKED_ONCE int note_latency(struct task_waits *own, struct cpu_runs *cpu, __u64 ns, __u64 here_ns)
{
    __u64 bucket = histogram_bucket(ns);
    barrier_var(bucket);
    if (!own || !cpu || bucket >= HISTOGRAM_BUCKETS)
        return 0;
    own->waits.latencies[bucket]++;
    if (ns > own->waits.longest_latency_ns)
        own->waits.longest_latency_ns = ns;
    __u64 at = (cpu->run_count - 1) % RECENT_RUNS;
    struct charge charge = {least(here_ns, cpu->runs[at].ns), .now_ns = cpu->switched_ns};
    if (charge.ns && cpu->runs[at].cause.tag)
        add_likely_edge(&own->table, &own->rival_slot, &cpu->runs[at].cause, &charge);
    if (here_ns > charge.ns)
        blame_earlier_runs(&own->table, cpu, here_ns - charge.ns);
    return 0;
}

/* The part of a sleep, going on or just ended, that no report has had. */
static __always_inline void measure_sleep(struct charge *charge, const struct task_waits *own,
                                          const struct absence *absence, __u64 now_ns)
{
    const struct wake *wake = &own->wake;
    __u64 untold_ns = excess(now_ns - absence->latency_ns, own->told_until_ns);
    __u64 ns = least(absence->sleep_ns, untold_ns);
    *charge = (struct charge){
        .ns = ns, .now_ns = now_ns, .flags = ns < absence->sleep_ns ? EDGE_RESUMED : 0};
    __u32 key = absence->sleep_key;
    enum call_kind kind = key & KEY_UNINTERRUPTIBLE ? CALL_PLAIN : kind_of_call(key);
    if ((key & KEY_MUTEX) || kind == CALL_WRITES || kind == CALL_FILE_LOCK) {
        charge->blocked_ns = ns;
        charge->flags |= charge->flags ? EDGE_RESUMED_BLOCKED : 0;
    } else if (wake->cause.flags & EDGE_BLOCKED) {
        __u64 busy_ns = wake->request_us ? wake->request_us * 1000ULL : absence->sleep_ns;
        charge->blocked_ns = least(ns, busy_ns);
        if (charge->flags && busy_ns >= absence->sleep_ns - absence->sleep_ns / 16)
            charge->flags |= EDGE_RESUMED_BLOCKED;
    }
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

static __always_inline void describe_disk(struct cause *cause, __u64 disk)
{
    name_disk(&cause->what, disk);
    cause->via = VIA_DISK;
    cause->flags = WHAT_DEVICE | EDGE_BLOCKED;
}

/* The kernel has skipped the hook for the wake-up, so only the sleep itself can tell. */
static __noinline void describe_unseen_wake(struct task_waits *own, __u32 key)
{
    own->futex = own->retried_ns = own->owed_ns = 0;
    own->wake =
        (struct wake){.cause.via = kind_of_sleep(key) == CALL_NAP ? VIA_TIMER : VIA_UNKNOWN};
    if (waits_for_disk(key))
        describe_disk(&own->wake.cause, recent_disk(own));
    set_tag(&own->wake.cause);
}

static __always_inline void note_timeout(struct task_waits *own, const struct absence *absence,
                                         __u64 untold_ns, __u64 woken_ns)
{
    if (!own->retried_ns)
        own->retried_since_ns = woken_ns - untold_ns;
    own->retried_ns += untold_ns;
    own->timer_tag = own->wake.cause.tag;
    if (!own->owed_ns)
        own->owed_since_ns = woken_ns - absence->sleep_ns;
    bool is_owed = own->futex != NO_FUTEX || own->wake.by_signal;
    own->owed_ns = is_owed ? own->owed_ns + absence->sleep_ns : 0;
    own->owed_key = absence->sleep_key;
}

/*
 * Java's monitors and Python's interpreter lock time out, look, and sleep again. So does a
 * PostgreSQL backend after its alarm signal. Those sleeps were for whoever ends the last of them,
 * so their time moves from the timer's edge to this charge. So do an event loop's timeouts since
 * it sent the TCP request whose reply has now come.
 */
CHECKED_ONCE int note_retry(struct task_waits *own, struct charge *charge,
                            const struct absence *absence)
{
    if (!own || !charge || !absence)
        return 0;
    const struct cause *cause = &own->wake.cause;
    __u64 woken_ns = charge->now_ns - absence->latency_ns;
    if (own->owed_key != absence->sleep_key || own->owed_since_ns < waits_since_ns())
        own->owed_ns = 0;
    if (cause->via == VIA_TIMER) {
        note_timeout(own, absence, charge->ns, woken_ns);
        return 0;
    }
    struct edge *timer = edge_at(&own->table, find_tag(&own->table, own->timer_tag));
    __u64 owed_ns = cause->via < VIA_TIMER ? own->owed_ns : 0, ns = 0;
    if (timer && !own->table.sent) {
        ns = least(own->retried_ns, timer->ns);
        __u64 blocked_ns = charge->blocked_ns ? least(ns, timer->blocked_ns) : 0;
        if (cause->via != VIA_FUTEX) {
            __u64 request_ns = own->wake.request_us * 1000ULL;
            __u64 before_ns = excess(excess(woken_ns, own->retried_since_ns), request_ns);
            ns = least(ns, request_ns ? excess(own->retried_ns, before_ns) : owed_ns);
            blocked_ns = 0;
            charge->blocked_ns += request_ns || charge->blocked_ns ? ns : 0;
        }
        timer->ns -= ns;
        timer->blocked_ns = least(timer->blocked_ns - blocked_ns, timer->ns);
        charge->ns += ns;
        charge->blocked_ns += blocked_ns;
    }
    charge->retried_ns = least(excess(owed_ns, ns), excess(own->told_until_ns, own->owed_since_ns));
    own->retried_ns = own->owed_ns = 0;
    return 0;
}

CHECKED_ONCE int note_sleep(struct task_waits *own, const struct absence *absence, __u64 now_ns)
{
    if (!own || !absence)
        return 0;
    __u32 key = absence->sleep_key;
    struct tally *likely = &own->waits.sleeps[first_slot(key) % SLEEP_SLOTS];
    if (likely->key == key)
        likely->ns += absence->sleep_ns;
    else
        tally_sleep(&own->waits, key, absence->sleep_ns);
    if (key & KEY_HELD)
        return 0;
    if (!own->woken)
        describe_unseen_wake(own, key);
    if (absence->sleep_ns > LONGEST_REPEATED_SLEEP_NS)
        own->wake.repeats = 0;
    struct charge charge = {0};
    measure_sleep(&charge, own, absence, now_ns);
    if (own->futex && (own->retried_ns || own->wake.cause.via == VIA_TIMER))
        note_retry(own, &charge, absence);
    add_likely_edge(&own->table, &own->waker_slot, &own->wake.cause, &charge);
    if (charge.retried_ns) {
        own->table.retried_tag = own->wake.cause.tag;
        own->table.edges.retried_ns = charge.retried_ns;
    }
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
    /* What it waited on another CPU's queue is not this one's doing. */
    __u64 here_ns = excess(now_ns, task->sched_info.last_queued);
    note_latency(own, cpu, absence.latency_ns,
                 least(here_ns, absence.latency_ns - absence.throttled_ns));
    if (is_reclaiming(own))
        own->reclaim_since_ns = now_ns;
    /* Not at the wake-up: a signalfd's reader is woken before the signal is pending. */
    if (own->wake.cause.via == VIA_TIMER && own->futex == NO_FUTEX) {
        enum call_kind kind = kind_of_call(absence.sleep_key);
        own->wake.by_signal = (kind == CALL_READS || kind == CALL_EPOLL) && is_signalled(task);
    }
    if (absence.sleep_ns)
        note_sleep(own, &absence, now_ns);
    /* Not when it leaves: a task can be woken before it is off its CPU. */
    own->woken = false;
}

static __always_inline void note_run(struct cpu_runs *cpu, struct task_struct *task,
                                     const struct rq *rq)
{
    __u64 at = cpu->run_count++ % RECENT_RUNS;
    struct cause *cause = &cpu->runs[at].cause;
    cpu->runs[at].ns = rq->clock - cpu->switched_ns;
    cpu->switched_ns = rq->clock;
    cause->tag = 0;
    if (!task->pid)
        return;
    note_task(&cause->task, task);
    cause->via = VIA_CPU;
    cause->number = rq->cpu;
    set_tag(cause);
}

/* A completion names its disk. A journal's thread, or a worker, uses the same one as the waiter. */
static __always_inline void describe_disk_wake(struct cause *cause, const struct task_waits *own,
                                               enum context context)
{
    const struct cpu_runs *cpu = this_cpu_runs();
    __u64 disk = recent_disk(own);
    if (cpu && context != CONTEXT_TASK && cpu->completed_disk)
        disk = cpu->completed_disk;
    else if (!disk)
        disk = recent_disk(find_record(&waits_table, bpf_get_current_task()));
    describe_disk(cause, disk);
}

/*
 * Java's Thread.sleep is a timeout on a futex of its own. The leader of a scheduled pool times out
 * too, but on the futex on which it is also woken. A Java thread is woken on two.
 */
static __always_inline void tell_pause(struct task_waits *own)
{
    struct cause *cause = &own->wake.cause;
    if (own->futex == own->woken_on[0])
        return;
    if (cause->via == VIA_FUTEX) {
        own->woken_on[1] = own->woken_on[0];
        own->woken_on[0] = own->futex;
    } else if (cause->via == VIA_TIMER && own->woken_on[0] && own->futex != own->woken_on[1]) {
        cause->flags |= WHAT_PAUSE;
    }
}

/* This runs in the waker. sched_wakeup may not: it can be left to the waiter's CPU. */
SEC("tp_btf/sched_waking")
int waits_waking(struct task_struct **argument)
{
    struct task_struct *task = *argument, *current = bpf_get_current_task_btf();
    struct task_waits *own = find_record(&waits_table, (__u64)task);
    /* The clock of an idle CPU's queue is not up to date yet. */
    bool was_preempted = own && own->away && !own->sleep_key && is_followed(own);
    if (may_delay_dequeue() && task->sched_info.last_queued && !was_preempted)
        check_wakeup(task, bpf_ktime_get_ns() + facts.scheduler_lead_ns);
    if (!own)
        return 0;
    __u32 key = own->sleep_key;
    if (!own->away || !key || !is_followed(own))
        key = sleep_key_of(task, task->__state);
    struct wake *wake = &own->wake;
    own->woken = true;
    if (is_repeated(wake, task, key, current))
        return 0;
    /* glibc's condition variables use two neighbouring words in turn. */
    __u64 futex = kind_of_call(key) == CALL_FUTEX  ? call_argument(task, key, 0) & ~7ULL
                  : kind_of_sleep(key) == CALL_NAP ? 0
                                                   : NO_FUTEX;
    if (futex != own->futex)
        own->retried_ns = own->owed_ns = 0;
    own->futex = futex;
    *wake = (struct wake){.cause.via = VIA_UNKNOWN};
    enum context context = context_of(current);
    if (waits_for_disk(key))
        describe_disk_wake(&wake->cause, own, context);
    else if (kind_of_sleep(key) == CALL_NAP)
        wake->cause.via = VIA_TIMER;
    else if (context == CONTEXT_UNKNOWN)
        wake->cause.via = VIA_UNKNOWN;
    else if (context != CONTEXT_TASK || stands_for_interrupts(current))
        describe_interrupt_wake(wake, task, key, current, context);
    else if (task != current && describe_task_wake(wake, task, key, current))
        note_task(&wake->cause.task, current);
    /* A lone thread sent the request before it slept. A retransmit would make that look later. */
    if (wake->request_us && !own->retried_ns && task->signal->nr_threads == 1)
        wake->request_us = 0;
    if (futex > NO_FUTEX && !(key & KEY_MUTEX))
        tell_pause(own);
    if (wake->unix_client) {
        own->unix_client = wake->unix_client;
        own->unix_client_since_ns = waits_since_ns();
    }
    set_tag(&wake->cause);
    return 0;
}

SEC("tp_btf/sched_switch")
int waits_switch(__u64 *arguments)
{
    bool preempted = arguments[0] & 1;
    struct task_struct *leaving = (struct task_struct *)arguments[1];
    struct task_struct *arriving = (struct task_struct *)arguments[2];
    struct cpu_runs *cpu = this_cpu_runs();
    if (!cpu || !settings.probes[PROBE_WAITS].since_ns)
        return 0;
    const struct rq *rq = arriving->se.cfs_rq->rq;
    note_run(cpu, leaving, rq);
    struct task_waits *own = leaving->pid ? find_record(&waits_table, (__u64)leaving) : NULL;
    if (own) {
        __u32 state = preempted ? 0 : leaving->__state;
        __u32 key = state ? read_sleep_key(leaving, state, true) : 0;
        if (is_reclaiming(own)) {
            own->waits.reclaim_ns += excess(rq->clock, own->reclaim_since_ns);
            own->changed = true;
            key |= key ? KEY_MEMORY : 0;
        }
        if ((key & KEY_IOWAIT) && own->refaults && recent_disk(own))
            key |= KEY_MEMORY;
        if (own->retried_ns && rq->clock - own->switched_ns > LONGEST_RETRY_NS) {
            own->owed_ns = 0;
            own->retried_ns = own->futex == NO_FUTEX ? own->retried_ns : 0;
        }
        note_departure(leaving, own, key, rq->clock);
    }
    if (arriving->pid)
        note_arrival(arriving, cpu, rq);
    return 0;
}

/* Of a task that is waiting for a CPU: who has that, and who woke the task. */
static __always_inline bool send_queued(struct seq_file *walk, struct task_struct *task,
                                        const struct totals *totals, struct task_waits *own,
                                        const struct wait_in_progress *progress,
                                        const struct absence *absence, struct charge *charge)
{
    __u32 only = 0;
    struct waits_draft *draft = bpf_map_lookup_elem(&waits_drafts, &only);
    if (!draft)
        return true;
    struct queued *queued = &draft->queued;
    queued->progress = *progress;
    queued->waker.ns = queued->rival.ns = 0;
    if (own->woken)
        draft_edge(&queued->waker, &own->wake.cause, charge);
    struct task_struct *holder = BPF_CORE_READ(task, se.cfs_rq, rq, curr);
    struct task_struct *leader = BPF_CORE_READ(holder, group_leader);
    struct cause *rival = &draft->rival;
    rival->task.address = (__u64)holder;
    rival->task.born_ns = BPF_CORE_READ(leader, start_time);
    rival->task.pid = BPF_CORE_READ(holder, tgid);
    rival->task.tid = BPF_CORE_READ(holder, pid);
    BPF_CORE_READ_INTO(&rival->task.name.text, leader, comm);
    rival->via = VIA_CPU;
    rival->number = totals->cpu;
    charge->ns = least(excess(charge->now_ns, BPF_CORE_READ(holder, sched_info.last_arrival)),
                       absence->latency_ns - absence->throttled_ns);
    if (rival->task.tid)
        draft_edge(&queued->rival, rival, charge);
    return send_part(walk, totals, REPORT_WAIT_IN_PROGRESS, &queued->progress.report,
                     sizeof *queued);
}

CHECKED_ONCE int measure_open_sleep(struct charge *charge, const struct task_waits *own,
                                    const struct absence *absence, __u64 now_ns)
{
    if (charge && own && absence)
        measure_sleep(charge, own, absence, now_ns);
    return 0;
}

static __noinline bool send_progress(struct seq_file *walk, struct task_struct *task,
                                     const struct totals *totals, struct task_waits *own)
{
    __u64 now_ns = totals->report.time_ns + facts.scheduler_lead_ns;
    struct wait_in_progress progress = {0};
    struct absence absence = {0};
    struct charge charge = {0};
    if (is_followed(own) ? own->away : !(totals->flags & TOTALS_ON_CPU))
        divide_absence(task, own, now_ns, &absence);
    else if (is_reclaiming(own))
        progress.reclaim_ns = excess(now_ns, own->reclaim_since_ns);
    measure_open_sleep(&charge, own, &absence, now_ns);
    progress.sleep_key = absence.sleep_key;
    progress.sleep_ns = absence.sleep_ns;
    progress.untold_ns = charge.ns;
    progress.throttled_ns = absence.throttled_ns;
    if (waits_for_disk(absence.sleep_key))
        name_disk(&progress.disk, recent_disk(own));
    if (own->unix_client && own->unix_client_since_ns == waits_since_ns())
        find_quiet_client(&progress.quiet_socket, own->unix_client);
    if (walk && totals->queued_since_ns && absence.latency_ns && !totals->state)
        return send_queued(walk, task, totals, own, &progress, &absence, &charge);
    return send_part(walk, totals, REPORT_WAIT_IN_PROGRESS, &progress.report, sizeof progress);
}

/* A task that is woken but still queued has its edge in no table yet. */
static __always_inline bool send_path_of_wake(struct seq_file *walk, const struct totals *totals,
                                              const struct task_waits *own)
{
    const struct cause *cause = &own->wake.cause;
    return !walk || !own->woken || (cause->flags & EDGE_WHAT) != WHAT_PATH ||
           send_path(walk, totals, cause->what.path_id);
}

static __noinline bool send_edges(struct seq_file *walk, const struct totals *totals,
                                  struct edge_table *table)
{
    struct edges *edges = &table->edges;
    __u64 count = edges->count;
    barrier_var(count);
    if (table->sent || !count || count > EDGE_SLOTS)
        return true;
    for (__u32 i = 0; i < EDGE_SLOTS && i < count; i++)
        if ((edges->items[i].flags & EDGE_WHAT) == WHAT_PATH &&
            !send_path(walk, totals, edges->items[i].what.path_id))
            return false;
    count = edges->count;
    barrier_var(count);
    if (count > EDGE_SLOTS)
        return true;
    edges->retried_slot = edges->retried_ns ? find_tag(table, table->retried_tag) : -1;
    table->sent = send_part(walk, totals, REPORT_EDGES, &edges->report,
                            sizeof *edges - sizeof edges->items + count * sizeof(struct edge));
    return table->sent;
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
    if ((totals->state && !(key & (KEY_STOPPED | KEY_UNINTERRUPTIBLE | KEY_MEMORY))) ||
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
    note_unusual_absence(task, totals, own);
    if (!send_path_of_wake(walk, totals, own) || !send_progress(walk, task, totals, own))
        return false;
    own->told_until_ns = totals->report.time_ns + facts.scheduler_lead_ns;
    if (!own->changed)
        return true;
    own->changed = false;
    if (!send_part(walk, totals, REPORT_WAITS, &own->waits.report, sizeof own->waits) ||
        !send_edges(walk, totals, &own->table)) {
        own->changed = true;
        return false;
    }
    own->waits.longest_latency_ns = 0;
    return true;
}
