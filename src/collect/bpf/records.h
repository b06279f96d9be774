/* What the BPF program and user space exchange. Counts are running totals unless they say not. */
#pragma once

#include <linux/types.h>

#include "model/probe_table.h"

#define COUNTER_LIMIT 32
#define CPU_LIMIT 4096
#define NAME_BYTES 16
#define WOKEN_FLAG_BITS 15
#define WOKEN_FLAGS (1 << WOKEN_FLAG_BITS)
#define PARTS_PER_PROBE 4

/* A hook is the programs and maps whose names start with its own. Each loads without the others. */
enum hook {
    HOOK_LIVES,      /* births and exits: the source cannot do without it */
    HOOK_MIGRATIONS, /* splits work among CPUs */
    HOOK_WAKEUPS,    /* flags the tasks that wake, so that sleepers need no reading */
    HOOK_QUEUES,     /* finds sleep that the kernel takes for a wait for a CPU */
    HOOK_FAULTS,     /* runs from perf's fault events, and is attached to nothing else */
    HOOK_COUNTERS,
    HOOK_OF_PROBE, /* plus an `enum probe_id` */
    HOOK_COUNT = HOOK_OF_PROBE + PROBE_COUNT,
};

enum fault_kind {
    FAULTS_ALL,
    FAULTS_MINOR,
    FAULTS_MAJOR,
    FAULT_KINDS,
};

/* Each CPU's part of the map of perf events: the counters, then the faults. */
#define EVENTS_PER_CPU (COUNTER_LIMIT + FAULT_KINDS)

enum report_kind {
    /* These are a `struct totals`. */
    REPORT_WALKED,
    REPORT_FETCHED, /* by its address, which may be another's by now */
    REPORT_BIRTH,
    REPORT_MIGRATION, /* it is about to leave `cpu` */
    REPORT_EXIT,      /* it still has its files and memory to free */
    REPORT_FREED,
    REPORT_OF_PROBE, /* these follow the totals of a walk or an exit */
};

/* A probe numbers its own parts. */
#define PROBE_REPORT(probe, part) (REPORT_OF_PROBE + PARTS_PER_PROBE * (probe) + (part))

struct report {
    __u32 kind;
    __u32 size;
    __u64 task;    /* its address, which stays the same when an exec changes its id */
    __u64 time_ns; /* the kernel's monotonic clock */
};

struct counter_value {
    __u64 count;
    __u64 enabled_ns;
    __u64 running_ns;
};

/* Bits of the kernel's task states. */
#define STATE_INTERRUPTIBLE 0x1
#define STATE_UNINTERRUPTIBLE 0x2
#define STATE_STOPPED 0x4
#define STATE_TRACED 0x8
#define STATE_EXIT_DEAD 0x10
#define STATE_ZOMBIE 0x20
#define STATE_PARKED 0x40
#define STATE_DEAD 0x80
#define STATE_WAKING 0x200
#define STATE_NO_LOAD 0x400
#define STATE_FROZEN 0x8000

enum totals_flag {
    TOTALS_ON_CPU = 1 << 0,
    TOTALS_ON_QUEUE = 1 << 1,
    TOTALS_EXITING = 1 << 2,
    TOTALS_KERNEL_THREAD = 1 << 3,
    TOTALS_IN_IOWAIT = 1 << 4,
    TOTALS_UNCOUNTED = 1 << 5, /* the kernel had no memory for its faults or counters */
    TOTALS_IN_TARGET = 1 << 6, /* it was enrolled, or born to a task that was */
    TOTALS_SUMMED = 1 << 7,    /* its work since the last report is in an `ended_work` */
};

/* The ids of a task's cgroups in the trees of these controllers. */
struct limit_cgroups {
    __u32 memory, io, pids;
};

/* All zeroes until the last thread of the process has begun to exit. */
struct process_end {
    __u16 wait_status;
    __u8 ended;
    __u8 oom_victim;
    struct limit_cgroups cgroups;
};

/* A process's, at this moment. */
struct holdings {
    __u64 resident, anon; /* the program gives pages, and program_read_holdings bytes */
    __u64 fd_limit;
    __s32 fds; /* below zero if the table is too large to count */
    struct limit_cgroups cgroups;
};

struct totals {
    struct report report;
    __u64 born_ns;
    __u32 pid, tid, ppid; /* in our namespace; 0 where it has none */
    __u32 uid;
    __u32 state;
    __u32 flags;
    __u32 cpu;
    __u32 threads;
    char name[NAME_BYTES];
    __u64 cgroup_id;
    __u64 cpu_cgroup_id; /* in the tree that has the cpu controller */

    __u64 cpu_ns;
    __u64 billed_until_ns; /* on the scheduler's clock, like the next two */
    __u64 arrived_ns;      /* when it last got a CPU */
    __u64 queued_since_ns; /* 0 unless it is waiting for a CPU */
    __u64 runq_ns;         /* a correction can take it below 0 until the wait has ended */
    __u64 user_tick_ns, system_tick_ns;
    __u64 switches, migrations;
    __u64 read_bytes, write_bytes, cancelled_write_bytes;
    __u64 minor_faults, major_faults; /* the kernel's own, which count a little differently */
    __u64 faults[FAULT_KINDS];        /* as perf counts them */
    __u64 unchecked_sleeps;           /* how many of its sleeps may be in `runq_ns` */
    /* From a walk, and only while `reads_registers` is set: what /proc does not tell of them. */
    __u64 frame_pointer, return_address;
    struct process_end end;
};

/* Only the counters that have been in use are sent. */
struct long_totals {
    struct totals totals;
    struct counter_value counters[COUNTER_LIMIT];
};

/* The counts of `struct totals` that are summed for ended tasks. */
enum work_kind {
    WORK_CPU_NS,
    WORK_SYSTEM_NS,
    WORK_RUNQ_NS,
    WORK_SWITCHES,
    WORK_MIGRATIONS,
    WORK_READ_BYTES,
    WORK_WRITE_BYTES,
    WORK_CANCELLED_BYTES,
    WORK_FAULTS, /* plus an `enum fault_kind` */
    WORK_KINDS = WORK_FAULTS + FAULT_KINDS,
};

/* What tasks did after their last report, where the ring had no room to report their end. */
struct ended_work {
    __u64 of[WORK_KINDS];
    __u64 counters[COUNTER_LIMIT];
};

/* What tells the target's ended tasks from the others. Each value of it has its own sum. */
enum sum_key {
    SUM_ALL_TOGETHER,
    SUM_BY_ENROLMENT, /* 1 for a task in the target */
    SUM_BY_USER,
    SUM_BY_CGROUP,
};

/* With a process's pid, the key of the sum of its brief threads. No other key is so large. */
#define KEY_OF_BRIEF_THREADS (1ULL << 63)

struct cpu_totals {
    __u64 switches;
    __u64 idle_switches;
    __u64 charged_faults[FAULT_KINDS];
    __u64 faults[FAULT_KINDS];
    struct counter_value idle_counters[COUNTER_LIMIT];
};

/* What found no room, or was skipped by the kernel. */
enum miss {
    MISS_EXIT_REPORT, /* the task's work was summed instead */
    MISS_EXIT,        /* the task's work is lost */
    MISS_WAKEUP,      /* or a birth: only a walk will find that task */
    MISS_COUNTS,
    MISS_OF_PROBE, /* plus an `enum probe_id` */
    MISS_KINDS = MISS_OF_PROBE + PROBE_COUNT,
};

#define MISSES_OF_EXITS (1U << MISS_EXIT_REPORT | 1U << MISS_EXIT)

enum throttle_clock {
    THROTTLE_CLOCK_NONE,
    THROTTLE_CLOCK_OF_QUEUE, /* it may have run during a sleep before the wait */
    THROTTLE_CLOCK_EXACT,
};

/* Fixed as the program is loaded, so the verifier skips the code that these leave out. */
struct load_options {
    __u32 cpu_count;
    __u32 hooks;       /* a bit for each that is loaded */
    __u32 reads_times; /* the kernel tells BPF how long a counter has run, not only its count */
};

struct probe_settings {
    __u64 since_ns;           /* on the monotonic clock; 0 while the probe is off */
    __u64 scheduler_since_ns; /* the same instant on the scheduler's clock */
    __u32 wanted;             /* set first, so that every task has its memory by then */
    __u32 command_held;       /* at that instant */
    /* These are for an automatic probe: see automatic.h. */
    __u32 allowance; /* how many events each CPU may have in one grant; 0 for no limit */
    __u32 grant;     /* changes with each */
    __u64 cut_ns;    /* when its hooks stopped counting, or 0; they set it too */
};

/* See rations.h. */
enum ration {
    RATION_FAULTS,
    RATION_MIGRATIONS,
    RATION_THREADS,
    RATION_COUNT,
};

struct ration_settings {
    __u32 allowances[RATION_COUNT]; /* how many each CPU may have in one grant; 0 for no limit */
    __u32 grant;                    /* changes with each */
    /* A thread with no ledger is a brief one if it was born between these. The hook sets the end.
     */
    __u64 brief_since_ns, brief_until_ns;
    __u32 summing_hooks;          /* the `hooks` of the one load that may sum such threads */
    __u8 faults_spent[CPU_LIMIT]; /* the hook sets it, and wakes user space */
};

/* Written by user space, and seldom: the hooks read it on every CPU. */
struct settings {
    struct probe_settings probes[PROBE_COUNT];
    __u32 counter_count;
    __u32 reports_births;
    __u32 reads_registers;
    __u32 sum_key;
    __u32 target_id; /* changes with each new command; 0 unless tasks are enrolled */
    __u32 follows_children;
    struct ration_settings rations;
};

/* What the program has found out about the kernel and about us. */
struct kernel_facts {
    __u64 now_ns;
    __u64 scheduler_lead_ns; /* its clock less the monotonic one, modulo 2^64 */
    __u64 pid_namespace;
    __u32 pid_level;
    __u32 throttle_clock;
    __u32 knows_calls; /* it can read this architecture's registers */
    __u32 knows_io;
    __u32 delays_dequeue; /* a sleeper can stay on its CPU's queue, as from Linux 6.12 */
    __u32 sleepers_moved; /* how often such a one has changed CPUs; wraps */
};

/* Tasks share flags, which only costs a needless reading now and then. */
static inline __u64 woken_flag_of(__u64 task)
{
    return task * 0x9e3779b97f4a7c15 >> (64 - WOKEN_FLAG_BITS);
}
