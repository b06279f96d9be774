/* The text formats of /proc, apart from the files so that they can be tested and fuzzed. */
#pragma once

#include <sys/types.h>

#include "base/vec.h"

/* The kernel cuts a task's name to 15 bytes, but /proc shows more of a kernel thread's. */
#define PROCFS_SHORT_NAME_LENGTH 15
#define PROCFS_NAME_SIZE 64

struct proc_usage {
    uint64_t minor_faults;
    uint64_t major_faults;
    uint64_t user_ns; /* both in steps of a tick */
    uint64_t system_ns;
};

struct proc_stat {
    char name[PROCFS_NAME_SIZE];
    char state;            /* 'R' is running or ready to, 'D' a sleep that no signal ends */
    bool ending;           /* exiting, or a zombie */
    bool forked_only;      /* it has not run exec since */
    bool ignores_children; /* SIGCHLD */
    pid_t ppid;
    uint32_t thread_count; /* a zombie leader is among them */
    uint64_t start_ticks;  /* with the id, it identifies a task */
    int last_cpu;
    uint64_t resident_pages;
    struct proc_usage own;
    struct proc_usage reaped; /* of the children that the process has waited for */
};

struct proc_status {
    pid_t pid;
    uid_t uid; /* effective */
    uint64_t switches;
};

struct proc_sched {
    uint64_t switches;
    uint64_t sleeps; /* the switches that it asked for */
    uint64_t migrations;
};

/* The first lags by up to a tick while the thread runs; the second grows when a wait ends. */
struct proc_schedstat {
    uint64_t cpu_ns;
    uint64_t runq_ns;
    uint64_t runs; /* how often it got a CPU */
};

struct proc_io {
    uint64_t read_bytes, write_bytes; /* of storage */
    uint64_t cancelled_bytes;         /* anyone's writes that it deleted before they got there */
};

/* What a process and all that it reaped have used, not cut to ticks. */
struct proc_zombie {
    uint64_t cpu_ns;
    uint64_t switches;
    struct proc_io io; /* without cancelled_bytes */
};

#define PROCFS_V1_TREE_LIMIT 20

struct proc_v1_cgroup {
    const char *controller; /* one of the tree's, or "name=NAME"; "cpu" if it has that */
    const char *path;
};

/* Any may be NULL. Valid until the next read. */
struct proc_cgroups {
    const char *unified;
    const char *cpu, *memory, *blkio, *pids; /* in the v1 trees of those controllers */
    struct proc_v1_cgroup v1[PROCFS_V1_TREE_LIMIT];
    size_t v1_count;
};

struct proc_cpu_times {
    int cpu;
    uint64_t user_ns, system_ns, idle_ns, stolen_ns; /* in steps of a tick */
    uint64_t iowait_ns;                              /* a part of idle_ns */
};

struct proc_machine {
    VEC(struct proc_cpu_times) cpus;
    uint64_t switches;
    uint64_t forks; /* threads too */
};

bool procfs_parse_stat(const char *text, uint64_t tick_ns, struct proc_stat *stat);
bool procfs_parse_status(const char *text, struct proc_status *status);
bool procfs_parse_sched(const char *text, struct proc_sched *sched);
/* Cuts the text up in place. */
void procfs_parse_cgroups(char *text, struct proc_cgroups *cgroups);
bool procfs_parse_machine(const char *text, uint64_t tick_ns, struct proc_machine *machine);
/* The numbers that follow the first `key` in the text. */
bool procfs_parse_field(const char *text, const char *key, uint64_t *numbers, size_t count);
