/*
 * Whose a task is and where it belongs: its user and its cgroup. Both can change with no record, so
 * they are read when needed and again when they have grown old.
 */
#pragma once

#include "base/map.h"
#include "collect/task.h"
#include "os/cgroups.h"
#include "os/procfs.h"

struct identity {
    struct procfs *procfs;
    struct cgroups cgroups;
    struct map cgroup_paths; /* by id; NULL for an id that is not in the tree */
    struct map user_names;
};

void identity_init(struct identity *identity, struct procfs *procfs);
void identity_free(struct identity *identity);

void identity_refresh_user(struct identity *identity, struct process *process, uint64_t now_ns,
                           uint64_t max_age_ns);
void identity_refresh_cgroup(struct identity *identity, struct task *task, uint64_t now_ns,
                             uint64_t max_age_ns);
/* From a record, which is right even for a task that has since gone. */
void identity_set_cgroup_id(struct identity *identity, struct task *task, uint64_t id);

/* A child starts as its creator is, which is all that will be known of one that soon ends. */
void identity_inherit(struct identity *identity, struct task *creator, struct task *child,
                      uint64_t now_ns);

/* Everything that a frame says about a task. Its text is valid until the next call. */
struct task_info identity_describe(struct identity *identity, struct task *task, uint64_t now_ns);
