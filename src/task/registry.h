/*
 * The tasks that we know of, by tid. Records keep it current where there are any; /proc is read for
 * a task that is met for the first time. Ended tasks stay for a while, since records can follow an
 * exit. A task that is returned is valid until the next change, unless it is retained.
 */
#pragma once

#include "base/map.h"
#include "os/procfs.h"
#include "os/record.h"
#include "task/task.h"

struct registry {
    struct procfs *procfs;
    struct map tasks;
    task_list ended;     /* oldest first */
    task_list last_exit; /* by CPU, until that CPU's next switch */
    uint64_t next_id;
};

void registry_free(struct registry *registry);

struct task *registry_find(const struct registry *registry, pid_t tid);
/* A task that /proc no longer has comes back ended, under its process's name or "(unknown)". */
struct task *registry_get(struct registry *registry, pid_t pid, pid_t tid, uint64_t now_ns);
/* The task that /proc has just shown, which replaces an earlier one of that tid. */
struct task *registry_observe(struct registry *registry, pid_t pid, pid_t tid,
                              const struct proc_stat *stat, uint64_t now_ns);
/* Enters every thread that the process has now. */
void registry_add_threads(struct registry *registry, pid_t pid, uint64_t now_ns);

/* For an orphan that has been adopted. */
void registry_set_parent(struct registry *registry, struct process *process, pid_t ppid,
                         uint64_t now_ns);

/* A task, now the caller's, to carry the work of a process's threads that ended unseen. */
struct task *registry_make_stand_in(struct registry *registry, struct process *process);

/* Whom a sample on that CPU belongs to; NULL for the idle task and where that cannot be told. */
struct task *registry_resolve(struct registry *registry, pid_t pid, pid_t tid, int cpu,
                              uint64_t now_ns);
void registry_note_switch(struct registry *registry, int cpu);

/* Each returns the task that the record is about, or NULL. A repeated record does no harm. */
struct task *registry_apply_fork(struct registry *registry, const struct record *record,
                                 struct task **creator);
struct task *registry_apply_name(struct registry *registry, const struct record *record);
struct task *registry_apply_exit(struct registry *registry, const struct record *record, int cpu);

void registry_end(struct registry *registry, struct task *task, uint64_t now_ns);
/* Whether /proc shows this very task, not exiting. If it cannot be read, what was known holds. */
bool registry_confirm_alive(struct registry *registry, struct task *task, uint64_t now_ns);
/* After lost records: checks every live task against /proc. */
void registry_verify(struct registry *registry, uint64_t now_ns);
/*
 * Forgets tasks that ended before `before_ns` and have not been seen as zombies since, and appends
 * the pids of the processes among them.
 */
void registry_sweep(struct registry *registry, uint64_t before_ns, pid_list *forgotten);
