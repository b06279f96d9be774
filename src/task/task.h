/* A thread and its process, as far as we know them. Shared by reference count. */
#pragma once

#include <sys/types.h>

#include "model/exits.h"
#include "os/cgroup_limits.h"

/* How a process ended. */
struct ending {
    bool known;
    bool shown;    /* by a frame, or it ended while nothing was counted */
    bool inferred; /* `oom` comes from counters, not from the process itself */
    enum oom_kill oom;
    int wait_status;
};

struct process {
    uint64_t id;
    pid_t pid;
    pid_t ppid;
    char name[TASK_NAME_SIZE];
    char parent_name[TASK_NAME_SIZE];
    uint32_t uid;
    uint64_t uid_read_ns;
    char *command;             /* words joined by spaces; NULL while unknown */
    char *long_name;           /* the whole name that `name` is the start of, or NULL */
    uint64_t matched_filter;   /* see task_info */
    uint64_t command_asked_ns; /* 0 if not since the last exec */
    uint32_t command_repeats;  /* readings in a row that found the same plain arguments */
    uint32_t exec_count;
    uint64_t seen_ns;       /* thread_count includes what happened before this */
    uint64_t renewed_ns;    /* when its labels were last read while it slept */
    uint64_t relabelled_ns; /* when that found a change, which older reports must not undo */
    uint32_t thread_count;
    struct task *live_threads; /* those that we know of */
    /* Its path in each controller's v1 tree, and the kernel's id of that if a source gave one. */
    char *limit_cgroups[CONTROLLER_COUNT];
    uint32_t limit_cgroup_ids[CONTROLLER_COUNT];
    struct ending end;
    bool exited;
    bool exit_reported; /* a frame has shown it as exited */
    bool chosen;        /* it is a target, or descends from one */
    size_t references;
};

struct task {
    uint64_t id;
    pid_t tid;            /* 0 for the stand-in for a process's ended threads */
    uint32_t incarnation; /* how often another thread has taken over this tid by an exec */
    struct process *process;
    struct task *previous_live, *next_live;
    char name[TASK_NAME_SIZE];
    uint64_t seen_ns;
    uint64_t start_ticks; /* 0 where /proc was never asked */
    uint64_t born_ns;
    uint64_t ended_ns;
    uint64_t zombie_ns; /* when /proc last showed it ended but not reaped, or 0 */
    char *cgroup;       /* its v2 path */
    char *cpu_cgroup;   /* its path in the cpu controller's v1 tree, where there is one */
    char *v1_cgroup;    /* see labels_pick_v1_cgroup */
    uint64_t cgroup_id; /* 0 unless the kernel's records supply it */
    uint64_t cgroup_read_ns;
    bool chosen;
    bool followed;       /* per-task perf events reach it */
    bool birth_recorded; /* a fork can be reported twice */
    bool exit_recorded;  /* stays so even if /proc shows its id alive again */
    bool reported;       /* a frame has shown it */
    bool end_reported;   /* a frame has shown it as ended */
    size_t references;
};

typedef VEC(struct task *) task_list;

static inline bool task_is_leader(const struct task *task)
{
    return task->tid == task->process->pid;
}

/* With one reference, and in no list yet. */
struct task *task_create(uint64_t id, struct process *process, pid_t tid, const char *name);
struct task *task_retain(struct task *task);
/* Accepts NULL. */
void task_release(struct task *task);
/* Releases each task, and empties the list. */
void task_list_free(task_list *tasks);

/* The process takes its leader's name. */
void task_set_name(struct task *task, const char *name);
/* Replaces a text label with a copy of `text`, which may be NULL. */
void task_set_label(char **label, const char *text);

/* It runs another program now, whose command line is not known yet. */
void process_note_exec(struct process *process);
/* Its whole name where the kernel keeps only the first 15 bytes, else NULL. */
const char *process_long_name(const struct process *process);
