/*
 * The programs. The kernel's own totals are the truth: a walk reads them, and the hooks add only
 * what would be gone by the next walk or what the kernel does not keep.
 *
 * The scheduler calls its hooks with a run queue locked. One that allocated memory could wake a
 * task, take that lock again and stop the machine. So records are made only at a birth, in a walk
 * or in a system call, and the scheduler's hooks just look them up.
 */
#include "collect/bpf/kernel/ended.h"
#include "collect/bpf/kernel/totals.h"

/* Every src/collect/probes/NAME.bpf.h, which defines NAME_prepare, NAME_report and NAME_forget. */
#include <probes.inc>

char licence[] SEC("license") = "Dual MIT/GPL";

static __always_inline bool is_probe_loaded(enum probe_id probe)
{
    return is_loaded(HOOK_OF_PROBE + probe);
}

/* Makes the records that the scheduler's hooks will look for. Returns the ledger, or NULL. */
static __noinline struct ledger *prepare(struct task_struct *task)
{
    counters_prepare((__u64)task);
#define PREPARE(id, name, ...)                                                                     \
    if (is_probe_loaded(PROBE_##id) && settings.probes[PROBE_##id].wanted)                         \
        name##_prepare((__u64)task);
    PROBE_TABLE(PREPARE)
    struct ledger *ledger = make_record(&ledgers, (__u64)task);
    /* It may have been moved in its sleep before any hook was there to see that. */
    if (ledger && may_delay_dequeue() && task->__state && task->sched_info.last_queued)
        note_moved_sleeper(ledger, switches_of(task));
    return ledger;
}

static __noinline void forget(__u64 task)
{
    counters_forget(task);
#define FORGET(id, name, ...)                                                                      \
    if (is_probe_loaded(PROBE_##id))                                                               \
        name##_forget(task);
    PROBE_TABLE(FORGET)
    delete_record(&ledgers, task);
}

/* A step of a walk that does not fit is run again, so a probe clears nothing that has not gone. */
static __always_inline void send_probes(struct seq_file *walk, struct task_struct *task,
                                        const struct totals *totals)
{
#define REPORT(id, name, ...)                                                                      \
    if (is_probe_loaded(PROBE_##id) && settings.probes[PROBE_##id].since_ns &&                     \
        !name##_report(walk, task, totals) && !walk)                                               \
        note_miss(MISS_OF_PROBE + PROBE_##id);
    PROBE_TABLE(REPORT)
}

/* Once a task's work goes into a sum, its reports only say what has become of it. */
static __always_inline void note_reported(const struct long_totals *whole, struct ledger *ledger)
{
    if (ledger && ledger->summed)
        add_to_sum(whole, ledger);
    else
        settle(whole, ledger, NULL);
}

SEC("iter/task")
int prepare_tasks(struct walk_step *step)
{
    struct task_struct *task = step->task;
    if (task)
        prepare(task);
    return 0;
}

SEC("iter/task")
int walk_tasks(struct walk_step *step)
{
    struct seq_file *walk = step->meta->seq;
    struct task_struct *task = step->task;
    struct long_totals *whole = task && walk ? draft_totals(task, REPORT_WALKED) : NULL;
    if (!whole)
        return 0;
    struct ledger *ledger = ledger_of(task);
    if ((whole->totals.flags & TOTALS_EXITING) && is_brief_thread(task, ledger))
        return 0; /* it may be in a sum already */
    copy_ledger(whole, ledger);
    if (!send(walk, whole, size_of_totals(&whole->totals)))
        return 0;
    if (whole->totals.flags & TOTALS_UNCOUNTED)
        ledger = prepare(task);
    /* User space has its totals now, so it must not pass for a brief thread at its end. */
    if (!ledger && settings.rations.brief_since_ns)
        settings.rations.brief_since_ns = whole->totals.report.time_ns;
    note_reported(whole, ledger);
    send_probes(walk, task, &whole->totals);
    return 0;
}

/* User space enrols only the leader of a process that it has chosen whole. */
static __always_inline bool is_in_target(struct task_struct *task, struct ledger *ledger)
{
    if (!ledger || !settings.target_id)
        return false;
    const struct ledger *leader = ledger_of(task->group_leader);
    if (leader && leader->enrols_threads && is_enrolled(leader))
        ledger->target_id = leader->target_id;
    return is_enrolled(ledger);
}

/* These three run with no lock held. Each takes the arguments of its tracepoint. */

SEC("tp_btf/task_newtask")
int lives_birth(struct task_struct **argument)
{
    struct task_struct *task = *argument, *creator = bpf_get_current_task_btf();
    if (ledger_of(task)) /* the kernel skipped the hook for the last task at this address */
        forget((__u64)task);
    if (facts.pid_level && !number_of((__u64)BPF_CORE_READ(task, thread_pid)))
        return 0;
    bool is_thread = task->pid != task->tgid;
    if (is_thread && leave_thread_out(task))
        return 0;
    struct ledger *ledger = prepare(task);
    if (!ledger)
        note_miss(MISS_WAKEUP);
    else if ((is_thread || settings.follows_children) && is_in_target(creator, ledger_of(creator)))
        ledger->target_id = settings.target_id;
    struct long_totals *whole = settings.reports_births ? draft_totals(task, REPORT_BIRTH) : NULL;
    if (!whole)
        return 0;
    copy_ledger(whole, ledger);
    if (!send(NULL, whole, size_of_totals(&whole->totals)))
        note_miss(MISS_WAKEUP);
    return 0;
}

/* Returns whether the report went. */
static __always_inline bool send_end(struct long_totals *whole, struct ledger *ledger)
{
    copy_ledger(whole, ledger);
    if (send(NULL, whole, size_of_totals(&whole->totals))) {
        note_reported(whole, ledger);
        return true;
    }
    add_to_sum(whole, ledger);
    note_miss(MISS_EXIT_REPORT);
    return false;
}

SEC("tp_btf/sched_process_exit")
int lives_exit(struct task_struct **argument)
{
    struct task_struct *task = *argument;
    struct ledger *ledger = ledger_of(task);
    if (is_brief_thread(task, ledger)) {
        sum_brief_counts(task);
        return 0;
    }
    struct long_totals *whole = draft_totals(task, REPORT_EXIT);
    if (!whole)
        return 0;
    is_in_target(task, ledger); /* while its leader is still there to ask */
    if (send_end(whole, ledger))
        send_probes(NULL, task, &whole->totals);
    return 0;
}

SEC("tp_btf/sched_process_free")
int lives_free(struct task_struct **argument)
{
    struct task_struct *task = *argument;
    struct ledger *ledger = ledger_of(task);
    if (is_brief_thread(task, ledger)) {
        sum_brief_times(task);
        forget((__u64)task);
        return 0;
    }
    struct long_totals *whole = draft_totals(task, REPORT_FREED);
    /* Without a ledger it is most likely from another pid namespace, and nothing is lost. */
    if (whole && (ledger || bpf_ringbuf_query(&ring, BPF_RB_AVAIL_DATA) < RING_BYTES / 2))
        send_end(whole, ledger);
    forget((__u64)task);
    return 0;
}

/* Hooks of the scheduler. */

/* Half of the ring is kept for exits. A task's own total shows that a migration was left out. */
SEC("tp_btf/sched_migrate_task")
int migrations_move(__u64 *arguments)
{
    struct task_struct *task = (struct task_struct *)arguments[0];
    if (task->se.cfs_rq->rq->cpu == (int)arguments[1])
        return 0;
    bool asleep = may_delay_dequeue() && task->se.sched_delayed;
    bool reports = take_ration(this_cpu(), RATION_MIGRATIONS);
    struct ledger *ledger = asleep || reports ? ledger_of(task) : NULL;
    if (ledger && asleep)
        note_moved_sleeper(ledger, switches_of(task));
    if (!reports || (ledger && ledger->summed) || is_brief_thread(task, ledger) ||
        bpf_ringbuf_query(&ring, BPF_RB_AVAIL_DATA) > RING_BYTES / 2)
        return 0;
    struct long_totals *whole = draft_totals(task, REPORT_MIGRATION);
    if (!whole)
        return 0;
    copy_ledger(whole, ledger);
    if (send(NULL, whole, size_of_totals(&whole->totals)))
        settle(whole, ledger, NULL);
    return 0;
}

SEC("raw_tp/sched_wakeup")
int wakeups_flag(const __u64 *arguments)
{
    __u8 *flag = &woken_flags[woken_flag_of(arguments[0])];
    if (!*flag) /* a write would take the cache line from the other CPUs */
        *flag = 1;
    return 0;
}

/* Attached only while that probe is automatic, so --waits does not pay for it. */
SEC("raw_tp/sched_switch")
int waits_meter_hint(void *unused)
{
    may_spend(PROBE_WAITS);
    return 0;
}

/* The rest are attached to nothing: user space runs them. */

/* The caller has just made the scheduler bring this CPU's clock up to date. */
SEC("raw_tp")
int look_around(void *unused)
{
    struct task_struct *task = bpf_get_current_task_btf();
    struct cfs_rq *queue = task->se.cfs_rq;
    facts.now_ns = bpf_ktime_get_ns();
    facts.scheduler_lead_ns = queue->rq->clock - facts.now_ns;
    if (facts.pid_namespace)
        return 0;
    struct pid *pid = BPF_CORE_READ(task, thread_pid);
    facts.pid_level = BPF_CORE_READ(pid, level);
    __u64 *number = (void *)&pid->numbers[0] + facts.pid_level * 2 * sizeof(__u64);
    bpf_probe_read_kernel(&facts.pid_namespace, sizeof(__u64), number + 1);
    facts.throttle_clock =
        bpf_core_field_exists(queue->throttled_clock_self) + bpf_core_field_exists(task->throttled);
    facts.knows_calls = bpf_core_field_exists(((struct pt_regs *)0)->orig_ax) ||
                        bpf_core_field_exists(((struct pt_regs *)0)->syscallno);
    facts.knows_io = bpf_core_field_exists(task->ioac.read_bytes);
    facts.delays_dequeue = may_delay_dequeue();
    return 0;
}

/*
 * A process's resident pages are in per-CPU counters, and a CPU's copy of any per-CPU variable is
 * at that variable's base plus the CPU's offset. No helper gives the offset, so it is worked out
 * from a variable of our own: `cpu` is this CPU's copy in the map `cpu_states`, and the kernel
 * keeps the base of that in the map's `pptrs[0]`.
 *
 * The verifier allows neither reading through a map's pointer nor subtracting from a value's. A
 * pointer that is stored in a map and loaded again is a plain number to it, hence the `volatile`.
 */
static __always_inline void find_per_cpu_offset(volatile __u64 *offset, const struct cpu_state *cpu)
{
    *offset = (__u64)&cpu_states;
    const struct bpf_array *map = (const struct bpf_array *)*offset;
    __u64 base = (__u64)BPF_CORE_READ(map, pptrs[0]);
    *offset = (__u64)cpu;
    *offset -= base;
}

/* Runs on the CPU that it reads, and takes whether that is governed from now on. */
SEC("raw_tp")
int read_cpu(const __u64 *governed)
{
    struct task_struct *task = bpf_get_current_task_btf();
    struct cpu_state *cpu = this_cpu();
    __u64 number = bpf_get_smp_processor_id();
    if (!cpu || number >= CPU_LIMIT)
        return 0;
    charge_counters(cpu, task);
    cpu->governed = *governed;
    bpf_probe_read_kernel(&cpu_answer, sizeof cpu_answer, &cpu->totals);
    const struct rq *rq = task->se.cfs_rq->rq;
    cpu_answer.switches = rq->nr_switches;
    cpu_answer.idle_switches = switches_of(rq->idle);
    for (int kind = 0; kind < FAULT_KINDS; kind++) {
        struct counter_value faults;
        read_event(COUNTER_LIMIT + kind, &faults);
        cpu_answer.faults[kind] = faults.count;
    }
    find_per_cpu_offset(&per_cpu_offsets[number], cpu);
    return 0;
}

/*
 * Takes a task's address, and whether the answer will be counted. Returns 0 if the task has been
 * freed; but the address may also be another task's by now.
 */
SEC("raw_tp")
int read_task(const __u64 *arguments)
{
    task_answer.totals.report.kind = REPORT_FETCHED;
    copy_totals(&task_answer.totals, (struct task_struct *)arguments[0], false);
    struct ledger *ledger = find_record(&ledgers, arguments[0]);
    copy_ledger(&task_answer, ledger);
    if (arguments[1])
        note_reported(&task_answer, ledger);
    return ledger || !(task_answer.totals.flags & TOTALS_EXITING);
}

/* Takes a task's address, and whether its process's other threads are in the target too. */
SEC("raw_tp")
int enrol_task(const __u64 *arguments)
{
    struct ledger *ledger = find_record(&ledgers, arguments[0]);
    if (ledger) {
        ledger->target_id = settings.target_id;
        ledger->enrols_threads = arguments[1];
    }
    return 0;
}

/* Takes a task's address and its birth time, and returns whether it is still that task. */
SEC("raw_tp")
int read_holdings(const __u64 *arguments)
{
    struct task_struct *task = (struct task_struct *)arguments[0];
    copy_holdings(&holdings_answer, task);
    return BPF_CORE_READ(task, start_time) == arguments[1] &&
           !(BPF_CORE_READ(task, flags) & PF_EXITING);
}
