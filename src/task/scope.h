/* Which tasks the target includes, and whether any of them is left. */
#pragma once

#include "task/labels.h"
#include "task/registry.h"
#include "task/target.h"

struct scope {
    const struct target *target;
    struct registry *registry;
    struct labels *labels;
    struct strbuf cgroup;
    struct cgroups tree;   /* that has this cgroup */
    bool splits_processes; /* the cgroup holds some threads of a process without the others */
    struct map processes;  /* by pid, those with a thread in it, for v1 or a threaded cgroup */
    uint64_t since_ticks;  /* a child that started before this is not followed */
    task_list named;       /* the leader of each pid that was given, and each tid */
    task_list members;     /* those and their descendants, while they may be alive */
    bool member_exited;    /* since scope_check_ended */
};

/* Fails for a pid, tid or cgroup that does not exist. */
bool scope_init(struct scope *scope, const struct target *target, struct registry *registry,
                struct labels *labels, uint64_t now_ns, struct error *error);
/* Names this process in place of all that the target held. */
bool scope_set_command(struct scope *scope, pid_t pid, uint64_t now_ns, struct error *error);
void scope_free(struct scope *scope);

bool scope_is_named(const struct scope *scope);
bool scope_is_machine(const struct scope *scope);
bool scope_contains(const struct scope *scope, struct task *task, uint64_t now_ns);
/* The same, without trusting a user or cgroup that was read a moment ago. */
bool scope_contains_now(const struct scope *scope, struct task *task, uint64_t now_ns);
/* Whether any thread of the leader's process is included. Call scope_list_processes first. */
bool scope_has_process(const struct scope *scope, struct task *leader, uint64_t now_ns);
/* For a cgroup that splits processes, finds out which have a thread in it now. */
void scope_list_processes(struct scope *scope);
/* Includes the child if its creator is included and children are followed. */
void scope_note_birth(struct scope *scope, const struct task *creator, struct task *child);
/* After lost records: includes the children whose births were missed, unless they are orphans. */
void scope_find_children(struct scope *scope, uint64_t now_ns);
/* Once births can be seen: includes those born since the target's descendants were listed. */
void scope_catch_up(struct scope *scope, uint64_t now_ns);

size_t scope_named_thread_count(const struct scope *scope);

/* Whether it is a named target, and scope_check_ended has found none of it left. */
bool scope_has_ended(const struct scope *scope);
/* Drops the members that have ended, and returns whether a named target has none left. */
bool scope_check_ended(struct scope *scope, uint64_t now_ns);
