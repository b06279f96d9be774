/*
 * What /proc and the CPU-time clocks say about tasks and the machine. A read returns false where
 * the task has gone or the file makes no sense. A tid of 0 stands for the whole process.
 */
#pragma once

#include "base/error.h"
#include "os/file.h"

#define PROCFS_NAME_SIZE 16
#define PROCFS_HIDDEN "/proc hides other users' tasks (hidepid); use sudo to see them"

struct procfs {
    const struct os *os;
    struct strbuf text; /* the last file read */
    int status;         /* of the last listing, or read of a task's file */
    uint64_t tick_ns;
};

struct proc_usage {
    uint64_t minor_faults;
    uint64_t major_faults;
    uint64_t user_ns; /* both in steps of a tick */
    uint64_t system_ns;
};

struct proc_stat {
    char name[PROCFS_NAME_SIZE];
    char state;       /* 'R' is running or ready to, 'D' a sleep that no signal ends */
    bool ending;      /* exiting, or a zombie */
    bool forked_only; /* it has not run exec since */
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
};

/* What a process and all that it reaped have used, not cut to ticks. */
struct proc_zombie {
    uint64_t cpu_ns;
    uint64_t switches;
    struct proc_io io;
};

/* Any may be NULL. Valid until the next read. */
struct proc_cgroups {
    const char *unified;
    const char *cpu, *memory; /* in the v1 trees of those controllers */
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

void procfs_init(struct procfs *procfs, const struct os *os);
void procfs_free(struct procfs *procfs);

/* Whether the last read failed for a reason that does not show that its task has gone. */
bool procfs_was_unreadable(const struct procfs *procfs);

bool procfs_list_processes(struct procfs *procfs, pid_list *pids);
bool procfs_list_threads(struct procfs *procfs, pid_t pid, pid_list *tids);
bool procfs_read_stat(struct procfs *procfs, pid_t pid, pid_t tid, struct proc_stat *stat);
/* `id` may be a pid or any tid. */
bool procfs_read_status(struct procfs *procfs, pid_t id, struct proc_status *status);
/* Whether that is the effective user. Much cheaper than the status, but false is no sure answer. */
bool procfs_is_owned_by(const struct procfs *procfs, pid_t pid, uid_t uid);
bool procfs_read_sched(struct procfs *procfs, pid_t pid, pid_t tid, struct proc_sched *sched);
bool procfs_read_schedstat(struct procfs *procfs, pid_t pid, pid_t tid,
                           struct proc_schedstat *schedstat);
/* Only for a task that we may trace. A whole process's includes the children that it has reaped. */
bool procfs_read_io(struct procfs *procfs, pid_t pid, pid_t tid, struct proc_io *io);
/* From the CPU-time clock, which includes ended threads and lags as schedstat does. */
bool procfs_read_process_cpu(struct procfs *procfs, pid_t pid, uint64_t *ns);
/* For a child of ours that has ended. */
bool procfs_read_zombie(pid_t pid, struct proc_zombie *zombie);
bool procfs_read_cgroups(struct procfs *procfs, pid_t pid, pid_t tid, struct proc_cgroups *cgroups);
bool procfs_read_machine(struct procfs *procfs, struct proc_machine *machine);
bool procfs_read_machine_faults(struct procfs *procfs, uint64_t *all, uint64_t *major);
/* Inside one, tasks outside it show in records as pid 0. */
bool procfs_in_pid_namespace(const struct procfs *procfs);
/* Fails if /proc is missing, or is that of another pid namespace, where our ids mean others. */
bool procfs_check(const struct os *os, struct error *error);
/* Whether hidepid keeps other users' tasks from us. */
bool procfs_hides_tasks(struct procfs *procfs);
/* How far a time namespace has moved our monotonic clocks. perf's stamps do not move with them. */
int64_t procfs_monotonic_offset_ns(struct procfs *procfs);
