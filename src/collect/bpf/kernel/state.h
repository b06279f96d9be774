/* The maps and variables. All of it goes when the last descriptor is closed: nothing is pinned. */
#pragma once

#include "collect/bpf/kernel/types.h"
#include "collect/bpf/records.h"

#define RING_BYTES (1 << 20)
#define LARGEST_RECORD_BYTES 8192

/* The verifier checks a function that is not static once, not at each call. */
#define CHECKED_ONCE __noinline

/*
 * A record for each task, by the task's address. Looking one up takes no lock, so any hook may.
 * Making or deleting one does, so a hook of the scheduler may not. User space sizes these maps,
 * with room for one task in `rarity`, and says whether their memory is set aside beforehand.
 */
#define TASK_TABLE(name, record_type, rarity)                                                      \
    struct {                                                                                       \
        __uint(type, BPF_MAP_TYPE_HASH);                                                           \
        __uint(map_flags, BPF_F_NO_PREALLOC);                                                      \
        __uint(max_entries, rarity);                                                               \
        __type(key, __u64);                                                                        \
        __type(value, record_type);                                                                \
    } name SEC(".maps")

#define PER_CPU(name, value_type, count)                                                           \
    struct {                                                                                       \
        __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);                                                   \
        __uint(max_entries, count);                                                                \
        __type(key, __u32);                                                                        \
        __type(value, value_type);                                                                 \
    } name SEC(".maps")

/* What the program keeps for every task, from its birth or from the first walk. */
struct ledger {
    __u64 faults[FAULT_KINDS];
    __u64 reported[WORK_KINDS]; /* as user space last had them */
    __u32 target_id;
    bool enrols_threads;
    bool summed; /* its end found no room in the ring */
    __u64 sum_key;
    /* See queues.h. */
    __u64 false_queue_ns;
    __u64 woken_ns;       /* from the last sleep that the kernel took for a wait */
    __u64 moved_in_sleep; /* its switches plus one, while that sleep is unchecked; or 0 */
    __u64 unchecked_sleeps;
};

struct cpu_state {
    bool governed; /* its counters are charged to nobody */
    struct counter_value last_read[COUNTER_LIMIT];
    struct cpu_totals totals;
    struct meter {
        __u32 grant, events;
    } meters[PROBE_COUNT], rations[RATION_COUNT];
};

TASK_TABLE(ledgers, struct ledger, 1);
PER_CPU(cpu_states, struct cpu_state, 1);
/* One for each kind of report, since one hook can interrupt another. */
PER_CPU(drafts, struct long_totals, REPORT_FREED + 1);

struct {
    __uint(type, BPF_MAP_TYPE_RINGBUF);
    __uint(max_entries, RING_BYTES);
} ring SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_PERF_EVENT_ARRAY);
    __type(key, __u32);
    __type(value, __u32);
} perf_events SEC(".maps");

const volatile struct load_options options;

struct settings settings;
struct kernel_facts facts;
__u64 misses[MISS_KINDS];
__u8 woken_flags[WOKEN_FLAGS] __attribute__((aligned(8)));

/* The answers of the programs that user space runs. */
struct long_totals task_answer;
struct cpu_totals cpu_answer;
struct holdings holdings_answer;

/* From a per-CPU pointer to each CPU's copy; 0 for a CPU that was never read. */
__u64 per_cpu_offsets[CPU_LIMIT];

/* A new record is copied from this, as the stack is too small. */
__u8 blank_record[LARGEST_RECORD_BYTES];

static __always_inline bool is_loaded(enum hook hook)
{
    return options.hooks & 1 << hook;
}

static __always_inline void note_miss(enum miss miss)
{
    __sync_fetch_and_add(&misses[miss], 1);
}

/* NULL if there is none. */
static __always_inline void *find_record(void *table, __u64 key)
{
    return bpf_map_lookup_elem(table, &key);
}

/* Not for a hook of the scheduler. NULL if there is no memory for it. */
static __always_inline void *make_record(void *table, __u64 key)
{
    void *record = bpf_map_lookup_elem(table, &key);
    if (record)
        return record;
    bpf_map_update_elem(table, &key, blank_record, BPF_NOEXIST);
    return bpf_map_lookup_elem(table, &key);
}

/* Not for a hook of the scheduler. */
static __always_inline void delete_record(void *table, __u64 key)
{
    bpf_map_delete_elem(table, &key);
}

static __always_inline struct ledger *ledger_of(const struct task_struct *task)
{
    return find_record(&ledgers, (__u64)task);
}

static __always_inline bool is_enrolled(const struct ledger *ledger)
{
    return settings.target_id && ledger->target_id == settings.target_id;
}

static __always_inline struct cpu_state *this_cpu(void)
{
    __u32 only = 0;
    return bpf_map_lookup_elem(&cpu_states, &only);
}

static __always_inline __u64 excess(__u64 a, __u64 b)
{
    return a > b ? a - b : 0;
}

static __always_inline __u64 least(__u64 a, __u64 b)
{
    return a < b ? a : b;
}

/*
 * To a walk's output, or with none to the ring, whose reader sleeps until it is filling. The ring's
 * lock is a raw spinlock under which the kernel takes no other, and the reader is woken from an
 * interrupt after the hook has returned.
 */
static __always_inline bool send(struct seq_file *walk, void *report, __u64 size)
{
    if (walk)
        return bpf_seq_write(walk, report, size) == 0;
    bool filling = bpf_ringbuf_query(&ring, BPF_RB_AVAIL_DATA) > RING_BYTES / 8;
    __u64 wakeup = filling ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP;
    return bpf_ringbuf_output(&ring, report, size, wakeup) == 0;
}

/* The report is about no task. It only wakes user space. */
CHECKED_ONCE int wake_reader(void)
{
    struct report report = {REPORT_OF_PROBE, sizeof report, .time_ns = bpf_ktime_get_ns()};
    return bpf_ringbuf_output(&ring, &report, sizeof report, BPF_RB_FORCE_WAKEUP);
}

/* User space then detaches the hooks. */
CHECKED_ONCE int cut_off(__u32 probe)
{
    if (probe < PROBE_COUNT)
        settings.probes[probe].cut_ns = bpf_ktime_get_ns();
    return wake_reader();
}

/* Counts an event, and returns whether the allowance covers it. */
static __always_inline bool meter_event(struct meter *meter, __u32 grant, __u32 allowance)
{
    if (meter->grant != grant)
        *meter = (struct meter){grant, 0};
    return ++meter->events <= allowance;
}

static __always_inline bool take_ration(struct cpu_state *cpu, enum ration ration)
{
    __u32 allowance = settings.rations.allowances[ration];
    return !allowance || !cpu ||
           meter_event(&cpu->rations[ration], settings.rations.grant, allowance);
}

/* Counts an event against the probe's allowance. False if the hook must ignore it. */
static __always_inline bool may_spend(enum probe_id probe)
{
    const struct probe_settings *own = &settings.probes[probe];
    struct cpu_state *cpu = own->allowance ? this_cpu() : NULL;
    if (!cpu)
        return true;
    if (own->cut_ns)
        return false;
    if (meter_event(&cpu->meters[probe], own->grant, own->allowance))
        return true;
    cut_off(probe);
    return false;
}

/* Sends a probe's report, which follows those totals. */
static __always_inline bool send_part(struct seq_file *walk, const struct totals *totals,
                                      __u32 kind, struct report *report, __u32 size)
{
    *report = (struct report){kind, size, totals->report.task, totals->report.time_ns};
    return send(walk, report, size);
}
