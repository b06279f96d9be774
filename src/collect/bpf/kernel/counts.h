/* Charges perf's events to tasks: a fault as it happens, any other counter when the task leaves. */
#pragma once

#include "collect/bpf/kernel/state.h"

static __always_inline void mark(__u64 task, __u64 counts_address, __u64 how)
{
    long status = bpf_map_update_elem(&marks, &task, &counts_address, how);
    if (status && !bpf_map_lookup_elem(&marks, &task))
        note_miss(MISS_MARK);
}

static __always_inline struct counts *counts_of(struct task_struct *task)
{
    struct counts *counts =
        bpf_task_storage_get(&task_counts, task, NULL, BPF_LOCAL_STORAGE_GET_F_CREATE);
    if (!counts) {
        note_miss(MISS_COUNTS);
        return NULL;
    }
    if (counts->born_ns != task->start_time) { /* it is new, or an exec has made it the leader */
        counts->born_ns = task->start_time;
        if (settings.marking)
            mark((__u64)task, (__u64)counts, BPF_ANY);
    }
    return counts;
}

static __always_inline int charge_fault(enum fault_kind kind)
{
    struct counts *counts = counts_of(bpf_get_current_task_btf());
    struct cpu_state *cpu = this_cpu();
    if (counts && cpu) {
        counts->faults[kind]++;
        cpu->totals.charged_faults[kind]++;
    }
    return 0; /* write no sample */
}

static __always_inline bool read_event(__u32 index, struct counter_value *value)
{
    __u32 key = bpf_get_smp_processor_id() * EVENTS_PER_CPU + index;
    return bpf_perf_event_read_value(&perf_events, key, (void *)value, sizeof *value) == 0;
}

static __always_inline void add_change(struct counter_value *sum, const struct counter_value *now,
                                       const struct counter_value *before)
{
    sum->count += now->count - before->count;
    sum->enabled_ns += now->enabled_ns - before->enabled_ns;
    sum->running_ns += now->running_ns - before->running_ns;
}

/* A failed read gives zeroes, which is where the next event in that place starts. */
CHECKED_ONCE int charge_counter(struct cpu_state *cpu, __u64 index, struct counter_value *sum)
{
    struct counter_value now;
    if (!cpu || !sum || index >= COUNTER_LIMIT)
        return 0;
    if (read_event(index, &now) && !cpu->governed)
        add_change(sum, &now, &cpu->last_read[index]);
    cpu->last_read[index] = now;
    return 0;
}

/* Gives the running task all that this CPU's counters have counted since they were last read. */
static __always_inline int charge_counters(struct cpu_state *cpu, struct task_struct *task)
{
    struct counter_value *sums = cpu->totals.idle_counters;
    if (task->pid) {
        struct counts *counts = counts_of(task);
        if (!counts)
            return 0;
        sums = counts->counters;
    }
    for (__u64 i = 0; i < COUNTER_LIMIT && i < settings.counter_count; i++)
        charge_counter(cpu, i, &sums[i]);
    return 0;
}
