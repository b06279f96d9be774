/* A thread and its process, as far as we know them. Shared by reference count. */
#pragma once

#include <sys/types.h>

#include "model/frame.h"

struct process {
    uint64_t id;
    pid_t pid;
    pid_t ppid;
    char name[TASK_NAME_SIZE];
    char parent_name[TASK_NAME_SIZE];
    uint32_t uid;
    uint64_t uid_read_ns;
    uint64_t seen_ns; /* thread_count includes what happened before this */
    uint32_t thread_count;
    struct task *live_threads; /* those that we know of */
    bool exited;
    bool chosen; /* it is a target, or descends from one */
    size_t references;
};

struct task {
    uint64_t id;
    pid_t tid;
    struct process *process;
    struct task *previous_live, *next_live;
    char name[TASK_NAME_SIZE];
    uint64_t seen_ns;
    uint64_t start_ticks; /* 0 where /proc was never asked */
    uint64_t born_ns;
    uint64_t ended_ns;
    char *cgroup;
    uint64_t cgroup_id; /* 0 unless the kernel's records supply it */
    uint64_t cgroup_read_ns;
    bool chosen;
    bool exit_recorded; /* stays so even if /proc shows its id alive again */
    bool end_reported;  /* a frame has shown it as ended */
    bool birth_handled; /* a fork can be reported twice */

    /* Its row in each of the two ledgers that can be open at once. */
    struct {
        uint64_t ledger_serial;
        uint32_t index;
    } rows[2];

    bool followed;                /* per-task events reach it: see follower.h */
    bool adopted;                 /* and they were opened on it, not inherited */
    bool refused;                 /* perf would not open on it */
    struct counter_set *counters; /* its own, which the task source owns */
    uint64_t counted_ns;          /* since when it has them; 0 if it never had */
    bool succeeded;               /* by another thread, which took its id by exec */
    bool polled_to_end;           /* the proc source read it after its last work */
    /* For each of the two samplers that can be open at once, the root whose samples count. */
    struct tap_claim {
        uint64_t tap_serial;
        uint64_t root_id;
    } tap_claims[2];

    size_t references;
};

typedef VEC(struct task *) task_list;

static inline bool task_is_leader(const struct task *task)
{
    return task->tid == task->process->pid;
}

struct task *task_retain(struct task *task);
/* Accepts NULL. */
void task_release(struct task *task);
/* Releases each task, and empties the list. */
void task_list_free(task_list *tasks);

/* The process takes its leader's name. */
void task_set_name(struct task *task, const char *name);
void task_set_cgroup(struct task *task, const char *path);
