/* What the BPF program and user space exchange. Counts are running totals unless they say not. */
#pragma once

#include <linux/types.h>

#include "model/histogram_buckets.h"

#define COUNTER_LIMIT 32
#define TALLY_SLOTS 32
#define MORE_TALLY_SLOTS 256
#define RIVAL_SLOTS 6
#define NAME_BYTES 16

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
    /* These follow those of a walk or an exit. */
    REPORT_PROGRESS,
    REPORT_DETAIL,
    REPORT_MORE_TALLIES,
};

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
    __u64 billed_until_ns; /* on the scheduler's clock, like the next */
    __u64 queued_since_ns; /* 0 unless it is waiting for a CPU */
    __u64 runq_ns;
    __u64 user_tick_ns, system_tick_ns;
    __u64 switches, migrations;
    __u64 read_bytes, write_bytes;
    __u64 memory_mark; /* changes with each fault, and when much of the process's memory goes */

    __u64 counts_address;      /* of the rest, in the kernel; 0 while nothing has been counted */
    __u64 faults[FAULT_KINDS]; /* as perf counts them, which the task's own totals do not */
};

/* Only the counters that have been in use are sent. */
struct long_totals {
    struct totals totals;
    struct counter_value counters[COUNTER_LIMIT];
};

/* A tally's key: a system call's number and these. */
#define KEY_NUMBER 0xffff
#define KEY_NO_CALL KEY_NUMBER
#define KEY_32_BIT (1 << 16)
#define KEY_CALL (1 << 17)
#define KEY_SLEEP (1 << 18)
#define KEY_IOWAIT (1 << 19)
#define KEY_UNINTERRUPTIBLE (1 << 20)
#define KEY_STOPPED (1 << 21)
#define KEY_HELD (1 << 22) /* a launched command, before ratetop lets it run */

/* A slot keeps the key that first took it. */
struct tally {
    __u32 key;
    __u32 errors; /* wraps */
    __u64 calls;
    __u64 ns;
};

union name {
    char text[NAME_BYTES];
    __u64 words[2];
};

/* A process that had the CPU which a task was waiting for. */
struct rival {
    union name name;
    __u64 ns;
    __u64 cpu;
};

/* The wait and the call that a task is in, which no tally has yet. */
struct progress {
    struct report report;
    __u32 sleep_key, call_key;
    __u64 sleep_ns, call_ns;
    __u64 throttled_ns;
    struct rival rival;
};

struct detail {
    struct report report;
    __u64 throttled_ns;
    __u64 longest_latency_ns; /* since the last reading, like the next */
    struct rival rivals[RIVAL_SLOTS];
    __u32 latencies[HISTOGRAM_BUCKETS];
    struct tally tallies[TALLY_SLOTS];
};

struct more_tallies {
    struct report report;
    struct tally tallies[MORE_TALLY_SLOTS];
};

struct cpu_totals {
    __u64 switches;
    __u64 idle_switches;
    __u64 charged_faults[FAULT_KINDS];
    struct counter_value faults[FAULT_KINDS];
    struct counter_value idle_counters[COUNTER_LIMIT];
};

/* What found no room. */
enum miss {
    MISS_EXIT,
    MISS_MARK,
    MISS_COUNTS,
    MISS_WAITS,
    MISS_CALLS,
    MISS_KINDS,
};

enum throttle_clock {
    THROTTLE_CLOCK_NONE,
    THROTTLE_CLOCK_OF_QUEUE, /* it may have run during a sleep before the wait */
    THROTTLE_CLOCK_EXACT,
};

/* Written by user space, and seldom: the hooks read it on every CPU. */
struct settings {
    __u64 waits_since_ns; /* on the scheduler's clock; 0 while they are not measured */
    __u64 calls_since_ns; /* on the monotonic clock; likewise */
    __u32 counter_count;
    __u32 marking;
    __u32 command_held; /* when waits_since_ns was set */
};

/* What the program has found out about the kernel and about us. */
struct findings {
    __u64 now_ns;
    __u64 scheduler_lead_ns; /* its clock less the monotonic one, modulo 2^64 */
    __u64 pid_namespace;
    __u32 pid_level;
    __u32 throttle_clock;
    __u32 knows_calls; /* it can read this architecture's registers */
    __u32 knows_io;
};
