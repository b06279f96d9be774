/*
 * The kernel's structures, with only the members that are read. libbpf finds each by name in the
 * running kernel, so order and offsets mean nothing here, and rival spellings stand side by side.
 * A pointer that the kernel tags __rcu must be followed with BPF_CORE_READ, never directly.
 * libbpf searches all of the kernel's types once for each structure: each one slows the start.
 */
#pragma once

#include <linux/bpf.h>
#include <stdbool.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#define PF_EXITING 0x4
#define PF_IO_WORKER 0x10
#define PF_KTHREAD 0x200000
#define X86_TS_COMPAT 0x2
#define ARM64_TIF_32BIT (1 << 22)
#define ARM64_FRAME_POINTER 29
#define ARM64_LINK_REGISTER 30
#define X32_CALL_BIT 0x40000000
#define MAX_ERRNO 4095
#define SIGNAL_GROUP_EXIT 0x4

enum {
    MM_FILEPAGES,
    MM_ANONPAGES,
    MM_SWAPENTS,
    MM_SHMEMPAGES,
};

/* libbpf puts in the running kernel's numbers. */
enum cgroup_subsys_id {
    io_cgrp_id,
    memory_cgrp_id,
    pids_cgrp_id,
};

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct rq {
    __u64 clock, clock_task, nr_switches;
    struct task_struct *curr, *idle;
    int cpu;
};

struct cfs_rq {
    struct rq *rq;
    __u64 throttled_clock_self, throttled_clock_self_time; /* from Linux 6.6 */
};

struct sched_entity {
    __u64 exec_start, sum_exec_runtime, nr_migrations;
    struct cfs_rq *cfs_rq;
    unsigned char sched_delayed; /* from Linux 6.12 */
};

struct sched_info {
    unsigned long pcount;
    __u64 run_delay, last_arrival, last_queued;
};

struct task_io_accounting {
    __u64 read_bytes, write_bytes, cancelled_write_bytes;
};

struct thread_info {
    unsigned long flags;
    __u32 status;
};

struct upid {
    int nr;
    struct pid_namespace *ns;
};

struct pid {
    unsigned level;
    struct upid numbers[1];
};

typedef struct {
    unsigned val;
} kuid_t;

struct cred {
    kuid_t euid;
};

struct signal_struct {
    int nr_threads, group_exit_code;
    unsigned flags;
    struct {
        int counter;
    } live;
    struct rlimit {
        unsigned long rlim_cur;
    } rlim[16];
    struct mm_struct *oom_mm;
};

struct files_struct {
    struct fdtable {
        unsigned max_fds;
        unsigned long *open_fds;
    } * fdt;
};

struct kernfs_node {
    __u64 id;
};

struct cgroup {
    struct kernfs_node *kn;
};

struct css_set {
    struct cgroup *dfl_cgrp;
    struct cgroup_subsys_state *subsys[1];
};

struct task_group {
    struct cgroup_subsys_state {
        struct cgroup *cgroup;
    } css;
};

struct percpu_counter {
    __s64 count;
    __s32 *counters;
};

struct mm_struct {
    struct percpu_counter rss_stat[4];
};

/* Before Linux 6.2. */
struct mm_struct___atomic {
    struct mm_rss_stat {
        struct {
            __s64 counter;
        } count[4];
    } rss_stat;
};

struct task_struct {
    struct thread_info thread_info;
    unsigned __state, flags, on_cpu, on_rq;
    int exit_state, exit_code, pid, tgid;
    unsigned in_iowait : 1, frozen : 1;
    bool throttled; /* from Linux 6.18, which throttles tasks and not queues */
    struct sched_entity se;
    struct sched_info sched_info;
    struct task_group *sched_task_group;
    struct mm_struct *mm;
    struct task_struct *real_parent, *group_leader;
    struct pid *thread_pid;
    __u64 utime, stime, start_time;
    unsigned long nvcsw, nivcsw, min_flt, maj_flt;
    const struct cred *real_cred;
    char comm[16];
    struct signal_struct *signal;
    struct files_struct *files;
    struct task_io_accounting ioac;
    struct css_set *cgroups;
    struct restart_block {
        void *fn;
    } restart_block;
};

struct pt_regs {
    unsigned long orig_ax, bp; /* x86 */
    __s32 syscallno;           /* arm64, like the next */
    __u64 regs[31];
};

struct bpf_array {
    void *pptrs[1];
};

#pragma clang attribute pop

/* An iterator's arguments are part of the kernel's interface, and need no search. */
struct walk_step {
    struct {
        struct seq_file *seq;
    } * meta;
    struct task_struct *task;
};
