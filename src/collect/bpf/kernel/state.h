/* The maps and variables. All of it goes when the last descriptor is closed: nothing is pinned. */
#pragma once

#include "collect/bpf/kernel/types.h"
#include "collect/bpf/records.h"

#define RING_BYTES (1 << 20)
#define MARK_LIMIT 4096
#define RECENT_MARK_BITS 9
#define RECENT_MARKS (1 << RECENT_MARK_BITS)
#define RECENT_RUNS 8
#define CPU_LIMIT 4096

/* The verifier checks a function that is not static once, not at each call. */
#define CHECKED_ONCE __noinline

/* What perf's events have counted for a task. */
struct counts {
    __u64 born_ns; /* the task's, so that a reader by address can tell whose this is */
    __u64 faults[FAULT_KINDS];
    struct counter_value counters[COUNTER_LIMIT];
};

/* What the hooks for waits and calls keep for a task. */
struct timing {
    __u64 switched_ns; /* when it last got or left a CPU */
    __u64 runq_ns;     /* its total when it left */
    __u64 throttled_ns;
    struct cfs_rq *throttled_queue; /* whose clock the last one is from, or NULL */
    __u64 called_ns;
    __u32 call_key;  /* 0 outside a call */
    __u32 sleep_key; /* 0 if it left the CPU ready to run */
    bool away;
    bool changed; /* since `detail` was last sent */
    struct detail detail;
};

struct cpu_state {
    __u64 switched_ns;
    __u64 run_count;
    struct {
        union name name; /* empty for the idle task */
        __u64 ns;
    } runs[RECENT_RUNS];
    bool governed; /* its counters are charged to nobody */
    struct counter_value last_read[COUNTER_LIMIT];
    struct cpu_totals totals;
};

#define TASK_STORAGE(name, value_type)                                                             \
    struct {                                                                                       \
        __uint(type, BPF_MAP_TYPE_TASK_STORAGE);                                                   \
        __uint(map_flags, BPF_F_NO_PREALLOC);                                                      \
        __type(key, int);                                                                          \
        __type(value, value_type);                                                                 \
    } name SEC(".maps")

TASK_STORAGE(task_counts, struct counts);
TASK_STORAGE(task_timing, struct timing);
TASK_STORAGE(task_tallies, struct more_tallies);

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, 1);
    __type(key, __u32);
    __type(value, struct cpu_state);
} cpu_states SEC(".maps");

/* One for each kind of report, since one hook can interrupt another. */
struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, REPORT_FREED + 1);
    __type(key, __u32);
    __type(value, struct long_totals);
} drafts SEC(".maps");

/* The tasks that have woken since user space last emptied it, and where their counts are. */
struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(max_entries, MARK_LIMIT);
    __type(key, __u64);
    __type(value, __u64);
} marks SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_RINGBUF);
    __uint(max_entries, RING_BYTES);
} ring SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_PERF_EVENT_ARRAY);
    __type(key, __u32);
    __type(value, __u32);
} perf_events SEC(".maps");

const volatile __u32 cpu_count = 1;

struct settings settings;
struct findings findings;
__u64 misses[MISS_KINDS];

/* Some of the marked tasks, by a hash. Finding one here spares a wake-up two cache misses. */
__u64 recent_marks[RECENT_MARKS];

/* Where the counts of the tasks that exited last are, by the same hash. */
__u64 exited_counts[RECENT_MARKS];

/* The answers of the programs that user space runs. */
struct long_totals task_answer;
struct cpu_totals cpu_answer;
__u64 resident_pages;

/* From a per-CPU pointer to each CPU's copy; 0 for a CPU that was never read. */
__u64 per_cpu_offsets[CPU_LIMIT];

static __always_inline void note_miss(enum miss miss)
{
    __sync_fetch_and_add(&misses[miss], 1);
}

static __always_inline __u64 hash_of_task(__u64 task)
{
    return task * 0x9e3779b97f4a7c15 >> (64 - RECENT_MARK_BITS);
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
