/*
 * What /proc and the CPU-time clocks say about tasks and the machine. A read returns false where
 * the task has gone or the file makes no sense. A tid of 0 stands for the whole process.
 */
#pragma once

#include "base/error.h"
#include "os/file.h"
#include "os/procfs_parse.h"

#define PROCFS_HIDDEN "/proc hides other users' tasks (hidepid); use sudo to see them"

struct procfs {
    const struct os *os;
    struct strbuf text; /* the last file read */
    int status;         /* of the last listing, or read of a task's file */
    uint64_t tick_ns;
    unsigned kernel_version; /* 612 for Linux 6.12; 0 if it is not known */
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
/* Only root can open a zombie's file, but one opened earlier stays readable. Returns it or -errno.
 */
int procfs_open_io(const struct procfs *procfs, pid_t pid);
bool procfs_reread_io(int fd, struct proc_io *io);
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
