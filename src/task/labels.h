/*
 * What describes a task besides its name: its user, its cgroup and its command line. Each can
 * change with no record, so they are read again in every interval in which the task works.
 */
#pragma once

#include "os/cgroups.h"
#include "task/lookups.h"
#include "task/registry.h"

struct labels {
    struct registry *registry;
    struct cgroups cgroups;
    struct cgroups limit_trees[CONTROLLER_COUNT];
    struct lookups *lookups;
    struct map cgroup_paths;   /* by tree and id; NULL for an id that is not in the tree */
    struct map user_names;     /* by uid; NULL while it is being looked up */
    pid_list ours;             /* ratetop and its ancestors */
    bool has_v1;               /* the kernel has v1 trees */
    const char *v1_controller; /* of the v1 tree that the target is in, or NULL */
    bool commands;             /* whether command lines are wanted */
    bool shows_secrets;        /* whether they stay in command lines */
    const char *filter;        /* to look for in their real text, or NULL */
};

void labels_init(struct labels *labels, struct registry *registry);
void labels_free(struct labels *labels);

/* Each reads /proc unless it has done so within `max_age_ns`. */
void labels_refresh_user(struct labels *labels, struct process *process, uint64_t now_ns,
                         uint64_t max_age_ns);
void labels_refresh_cgroup(struct labels *labels, struct task *task, uint64_t now_ns,
                           uint64_t max_age_ns);
/* For a process that has not run: finds out whether another has moved it to a new cgroup. */
void labels_check_move(struct labels *labels, struct task *leader, uint64_t now_ns);
/* The path in the target's v1 tree; without one, the v1 path that says most. May be NULL. */
const char *labels_pick_v1_cgroup(const struct labels *labels, const struct proc_cgroups *paths);
/* The path that stands for the task: its v2 one, unless only a v1 tree tells where it belongs. */
const char *labels_cgroup_of(const struct labels *labels, const struct task *task);
/* From a record, which is right even for a task that has since gone. */
void labels_set_cgroup_id(struct labels *labels, struct task *task, uint64_t id);
/* The same in a controller's v1 tree. It does nothing under v2, or for an id of 0. */
void labels_set_limit_cgroup_id(struct labels *labels, struct process *process,
                                enum limit_controller controller, uint32_t id);
/* The task's path in the tree that has the controller, or NULL. */
const char *labels_limit_cgroup(const struct labels *labels, const struct task *task,
                                enum limit_controller controller);

/* A child starts as its creator is, which is all that will be known of one that soon ends. */
void labels_inherit(struct labels *labels, struct task *creator, struct task *child,
                    uint64_t now_ns);

/* Starts the lookups that these tasks' rows need; lookups_awaited says when they have ended. */
void labels_request(struct labels *labels, const task_list *tasks, uint64_t now_ns);
/* Takes in the answers that have come. */
void labels_collect(struct labels *labels);
/* Its text is borrowed, until the next change to the task or request. */
struct task_info labels_describe(const struct labels *labels, const struct task *task);
