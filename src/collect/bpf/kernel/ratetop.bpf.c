/*
 * The programs. The kernel's own totals are the truth: a walk reads them, and the hooks add only
 * what would be gone by the next walk or what the kernel does not keep.
 */
#include "collect/bpf/kernel/counts.h"
#include "collect/bpf/kernel/timing.h"
#include "collect/bpf/kernel/totals.h"

char licence[] SEC("license") = "Dual MIT/GPL";

/* To a walk's output, or with none to the ring, whose reader sleeps until it is filling. */
static __always_inline bool send(struct seq_file *walk, void *report, __u64 size)
{
    if (walk)
        return bpf_seq_write(walk, report, size) == 0;
    bool filling = bpf_ringbuf_query(&ring, BPF_RB_AVAIL_DATA) > RING_BYTES / 8;
    __u64 wakeup = filling ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP;
    return bpf_ringbuf_output(&ring, report, size, wakeup) == 0;
}

static __always_inline bool send_part(struct seq_file *walk, struct report *report,
                                      const struct totals *totals, __u32 kind, __u32 size)
{
    *report = (struct report){kind, size, totals->report.task, totals->report.time_ns};
    return send(walk, report, size);
}

/* A step of a walk that does not fit is run again, so nothing is cleared until all has gone. */
static __always_inline bool send_timing(struct seq_file *walk, struct task_struct *task,
                                        const struct totals *totals)
{
    if (!settings.waits_since_ns && !settings.calls_since_ns)
        return true;
    struct progress progress;
    struct timing *timing = describe_progress(&progress, task, totals);
    if (!send(walk, &progress, sizeof progress))
        return false;
    if (!timing || !timing->changed)
        return true;
    timing->changed = false;
    struct detail *detail = &timing->detail;
    struct more_tallies *more = bpf_task_storage_get(&task_tallies, task, NULL, 0);
    if (!send_part(walk, &detail->report, totals, REPORT_DETAIL, sizeof *detail) ||
        (more && !send_part(walk, &more->report, totals, REPORT_MORE_TALLIES, sizeof *more))) {
        timing->changed = true;
        return false;
    }
    detail->longest_latency_ns = 0;
    __builtin_memset(detail->rivals, 0, sizeof detail->rivals);
    return true;
}

SEC("iter/task")
int walk_tasks(struct walk_step *step)
{
    struct seq_file *walk = step->meta->seq;
    struct task_struct *task = step->task;
    if (!task || !walk)
        return 0;
    struct totals *totals = draft_totals(task, REPORT_WALKED);
    if (totals && send(walk, totals, size_of_totals(totals)))
        send_timing(walk, task, totals);
    return 0;
}

/* The hooks of the scheduler. Each takes the arguments of its tracepoint. */

SEC("tp_btf/sched_process_exit")
int on_exit(struct task_struct **task)
{
    /* Its last switch may be its first, and the report must say where that will be charged. */
    if (settings.counter_count)
        counts_of(*task);
    struct totals *totals = draft_totals(*task, REPORT_EXIT);
    if (!totals)
        return 0;
    exited_counts[hash_of_task(totals->report.task)] = totals->counts_address;
    if (!send(NULL, totals, size_of_totals(totals)) || !send_timing(NULL, *task, totals))
        note_miss(MISS_EXIT);
    return 0;
}

SEC("tp_btf/sched_process_free")
int on_free(struct task_struct **task)
{
    struct totals *totals = draft_totals(*task, REPORT_FREED);
    if (!totals)
        return 0;
    /* This is a softirq. Linux 6.1 gives it no storage if it has interrupted a use of any. */
    if (!totals->counts_address)
        copy_counts_if_its_own((struct long_totals *)totals,
                               exited_counts[hash_of_task(totals->report.task)]);
    if (!send(NULL, totals, size_of_totals(totals)))
        note_miss(MISS_EXIT);
    return 0;
}

/* Half of the ring is kept for exits. A task's own total shows that a migration was left out. */
SEC("tp_btf/sched_migrate_task")
int on_migration(__u64 *arguments)
{
    struct task_struct *task = (struct task_struct *)arguments[0];
    if (task->se.cfs_rq->rq->cpu == (int)arguments[1] ||
        bpf_ringbuf_query(&ring, BPF_RB_AVAIL_DATA) > RING_BYTES / 2)
        return 0;
    struct totals *totals = draft_totals(task, REPORT_MIGRATION);
    if (totals)
        send(NULL, totals, size_of_totals(totals));
    return 0;
}

SEC("raw_tp/sched_wakeup")
int on_wakeup(const __u64 *arguments)
{
    __u64 task = arguments[0];
    __u64 *recent = &recent_marks[hash_of_task(task)];
    if (*recent == task)
        return 0;
    *recent = task;
    if (!bpf_map_lookup_elem(&marks, &task))
        mark(task, 0, BPF_NOEXIST);
    return 0;
}

/* Only tasks that a walk or a hook has shown are ever fetched, so a mark would not do. */
SEC("tp_btf/sched_wakeup_new")
int on_birth(struct task_struct **task)
{
    struct totals *totals = draft_totals(*task, REPORT_BIRTH);
    if (totals && !send(NULL, totals, size_of_totals(totals)))
        note_miss(MISS_MARK);
    return 0;
}

SEC("tp_btf/sched_switch")
int count_switch(__u64 *arguments)
{
    struct cpu_state *cpu = this_cpu();
    return cpu && !cpu->governed ? charge_counters(cpu, (struct task_struct *)arguments[1]) : 0;
}

SEC("tp_btf/sched_switch")
int time_switch(__u64 *arguments)
{
    bool preempted = arguments[0] & 1;
    struct task_struct *leaving = (struct task_struct *)arguments[1];
    struct task_struct *arriving = (struct task_struct *)arguments[2];
    struct cpu_state *cpu = this_cpu();
    if (!cpu || !settings.waits_since_ns)
        return 0;
    const struct rq *rq = arriving->se.cfs_rq->rq;
    note_run(cpu, leaving, rq->clock);
    struct timing *timing = leaving->pid ? timing_of(leaving, MISS_WAITS) : NULL;
    if (timing) {
        __u32 state = preempted ? 0 : leaving->__state;
        note_departure(leaving, timing, state ? sleep_key_of(leaving, state) : 0, rq->clock);
    }
    if (arriving->pid)
        note_arrival(arriving, cpu, rq);
    return 0;
}

/* A call counts as it begins, so that one which never returns is there too. */
SEC("raw_tp/sys_enter")
int on_call(const __u64 *arguments)
{
    struct task_struct *task = bpf_get_current_task_btf();
    struct timing *timing = timing_of(task, MISS_CALLS);
    if (!timing)
        return 0;
    __u32 key = KEY_CALL | call_key_of(task, (__u32)arguments[1]);
    struct tally *tally = tally_of(task, timing, key, MISS_CALLS);
    if (tally)
        tally->calls++;
    timing->called_ns = bpf_ktime_get_ns();
    timing->call_key = key;
    return 0;
}

SEC("raw_tp/sys_exit")
int on_return(const __u64 *arguments)
{
    struct task_struct *task = bpf_get_current_task_btf();
    struct timing *timing = bpf_task_storage_get(&task_timing, task, NULL, 0);
    if (!timing || !timing->call_key || timing->called_ns < settings.calls_since_ns)
        return 0;
    struct tally *tally = tally_of(task, timing, timing->call_key, MISS_CALLS);
    timing->call_key = 0;
    if (tally) {
        tally->ns += bpf_ktime_get_ns() - timing->called_ns;
        tally->errors += arguments[1] >= (__u64)-MAX_ERRNO;
    }
    return 0;
}

/* The handlers of perf's three fault events. */

SEC("perf_event")
int on_fault(void *sample)
{
    return charge_fault(FAULTS_ALL);
}

SEC("perf_event")
int on_minor_fault(void *sample)
{
    return charge_fault(FAULTS_MINOR);
}

SEC("perf_event")
int on_major_fault(void *sample)
{
    return charge_fault(FAULTS_MAJOR);
}

/* The rest are attached to nothing: user space runs them. */

/* The caller has just made the scheduler bring this CPU's clock up to date. */
SEC("raw_tp")
int look_around(void *unused)
{
    struct task_struct *task = bpf_get_current_task_btf();
    struct cfs_rq *queue = task->se.cfs_rq;
    findings.now_ns = bpf_ktime_get_ns();
    findings.scheduler_lead_ns = queue->rq->clock - findings.now_ns;
    if (findings.pid_namespace)
        return 0;
    struct pid *pid = BPF_CORE_READ(task, thread_pid);
    findings.pid_level = BPF_CORE_READ(pid, level);
    __u64 *number = (void *)&pid->numbers[0] + findings.pid_level * 2 * sizeof(__u64);
    bpf_probe_read_kernel(&findings.pid_namespace, sizeof(__u64), number + 1);
    findings.throttle_clock =
        bpf_core_field_exists(queue->throttled_clock_self) + bpf_core_field_exists(task->throttled);
    findings.knows_calls = bpf_core_field_exists(((struct pt_regs *)0)->orig_ax) ||
                           bpf_core_field_exists(((struct pt_regs *)0)->syscallno);
    findings.knows_io = bpf_core_field_exists(task->ioac.read_bytes);
    return 0;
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
    if (settings.counter_count)
        charge_counters(cpu, task);
    cpu->governed = *governed;
    bpf_probe_read_kernel(&cpu_answer, sizeof cpu_answer, &cpu->totals);
    const struct rq *rq = task->se.cfs_rq->rq;
    cpu_answer.switches = rq->nr_switches;
    cpu_answer.idle_switches = rq->idle->nvcsw + rq->idle->nivcsw;
    for (int kind = 0; kind < FAULT_KINDS; kind++)
        read_event(COUNTER_LIMIT + kind, &cpu_answer.faults[kind]);
    /* No helper gives this offset, but our own per-CPU map shows it. */
    volatile __u64 *offset = &per_cpu_offsets[number];
    *offset = (__u64)&cpu_states;
    __u64 pointer = (__u64)BPF_CORE_READ((struct bpf_array *)*offset, pptrs[0]);
    *offset = (__u64)cpu;
    *offset -= pointer;
    return 0;
}

/* Takes the addresses of a task and of its counts. Either may have been freed since. */
SEC("raw_tp")
int read_task(const __u64 *addresses)
{
    struct task_struct *task = (struct task_struct *)addresses[0];
    task_answer.totals.report.kind = REPORT_FETCHED;
    copy_totals(&task_answer.totals, task, false);
    copy_counts_if_its_own(&task_answer, addresses[1]);
    return 0;
}

/* Takes a task's address and its birth time, and returns whether it is still that task. */
SEC("raw_tp")
int read_memory(const __u64 *arguments)
{
    struct task_struct *task = (struct task_struct *)arguments[0];
    struct mm_struct *mm = BPF_CORE_READ(task, mm);
    __s64 pages = mm ? resident_pages_of(mm) : 0;
    resident_pages = pages > 0 ? pages : 0;
    return BPF_CORE_READ(task, start_time) == arguments[1] &&
           !(BPF_CORE_READ(task, flags) & PF_EXITING);
}
