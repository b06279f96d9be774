/* Charges perf's events to tasks: a fault as it happens, any other counter when the task leaves. */
#pragma once

#include "collect/bpf/kernel/state.h"

/* Most runs have few counters, so a task gets memory for them a block at a time. */
#define BLOCK_COUNTERS 8
#define BLOCK_LIMIT (COUNTER_LIMIT / BLOCK_COUNTERS)

struct counter_block {
    struct counter_value values[BLOCK_COUNTERS];
    __u64 reported[BLOCK_COUNTERS];
};

/* The key is the task's address plus the block's number. */
TASK_TABLE(counters_table, struct counter_block, 1);
/* Takes the counts of tasks that have no block, such as those outside our pid namespace. */
struct counter_value discarded_counters[BLOCK_COUNTERS];

#define FOREACH_BLOCK(block)                                                                       \
    for (__u64 block = 0; is_loaded(HOOK_COUNTERS) && block < BLOCK_LIMIT &&                       \
                          block * BLOCK_COUNTERS < settings.counter_count;                         \
         block++)

static __always_inline void counters_prepare(__u64 task)
{
    FOREACH_BLOCK (block)
        make_record(&counters_table, task + block);
}

static __always_inline void counters_forget(__u64 task)
{
    FOREACH_BLOCK (block)
        delete_record(&counters_table, task + block);
}

/* Returns whether the task has all of its blocks. */
static __always_inline bool copy_counters(struct long_totals *to)
{
    bool whole = true;
    FOREACH_BLOCK (block) {
        const struct counter_block *from =
            find_record(&counters_table, to->totals.report.task + block);
        whole &= from != NULL;
        bpf_probe_read_kernel(&to->counters[block * BLOCK_COUNTERS], sizeof from->values,
                              from ? (const void *)from->values : blank_record);
    }
    return whole;
}

static __always_inline int charge_fault(enum fault_kind kind)
{
    struct ledger *ledger = find_record(&ledgers, bpf_get_current_task());
    struct cpu_state *cpu = this_cpu();
    if (ledger)
        ledger->faults[kind]++;
    if (cpu)
        cpu->totals.charged_faults[kind]++;
    __u8 *spent = &settings.rations.faults_spent[bpf_get_smp_processor_id() % CPU_LIMIT];
    if (!take_ration(cpu, RATION_FAULTS) && !*spent) {
        *spent = 1;
        wake_reader();
    }
    return 0; /* write no sample */
}

SEC("perf_event")
int faults_all(void *sample)
{
    return charge_fault(FAULTS_ALL);
}

SEC("perf_event")
int faults_minor(void *sample)
{
    return charge_fault(FAULTS_MINOR);
}

SEC("perf_event")
int faults_major(void *sample)
{
    return charge_fault(FAULTS_MAJOR);
}

/* A failed read gives zeroes, which is where the next event in that place starts. */
static __always_inline bool read_event(__u32 index, struct counter_value *value)
{
    __u32 key = bpf_get_smp_processor_id() * EVENTS_PER_CPU + index;
    if (options.reads_times)
        return bpf_perf_event_read_value(&perf_events, key, (void *)value, sizeof *value) == 0;
    __u64 count = bpf_perf_event_read(&perf_events, key);
    bool read = count < (__u64)-MAX_ERRNO;
    *value = (struct counter_value){read ? count : 0, 0, 0};
    return read;
}

CHECKED_ONCE int charge_counter(struct cpu_state *cpu, __u64 index, struct counter_value *sum)
{
    struct counter_value now;
    if (!cpu || !sum || index >= COUNTER_LIMIT || index >= settings.counter_count)
        return 0;
    struct counter_value *before = &cpu->last_read[index];
    if (read_event(index, &now) && !cpu->governed) {
        sum->count += now.count - before->count;
        sum->enabled_ns += now.enabled_ns - before->enabled_ns;
        sum->running_ns += now.running_ns - before->running_ns;
    }
    *before = now;
    return 0;
}

/* Gives the running task all that this CPU's counters have counted since they were last read. */
static __always_inline void charge_counters(struct cpu_state *cpu, struct task_struct *task)
{
    FOREACH_BLOCK (block) {
        __u64 first = block * BLOCK_COUNTERS;
        struct counter_value *sums = &cpu->totals.idle_counters[first];
        if (task->pid) {
            struct counter_block *own = find_record(&counters_table, (__u64)task + block);
            sums = own ? own->values : discarded_counters;
        }
        for (__u64 i = 0; i < BLOCK_COUNTERS; i++)
            charge_counter(cpu, first + i, &sums[i]);
    }
}

SEC("tp_btf/sched_switch")
int counters_switch(__u64 *arguments)
{
    struct cpu_state *cpu = this_cpu();
    if (cpu && !cpu->governed)
        charge_counters(cpu, (struct task_struct *)arguments[1]);
    return 0;
}
