/* Finds the registry's task for a known task, and labels it from its reports instead of /proc. */
#pragma once

#include "collect/bpf/task_index.h"
#include "collect/bpf/view.h"

struct identities {
    const struct kernel_view *view;
    struct task_index *index;
    struct map cpu_cgroups; /* paths by id; NULL where that controller has no v1 tree */
};

void identities_free(struct identities *identities);

/* The registry's task, with current labels, or NULL if it is not in the target. */
struct task *identities_task_in_scope(struct identities *identities, struct known_task *known);

/* Passes the live tasks that may be in the target. */
struct task_filter identities_candidates(const struct identities *identities);
/* Those that pass, in the processes that may be in the target. A named one costs only its own. */
known_list identities_list_in_target(struct identities *identities,
                                     const struct task_filter *filter);
/* Those that pass, in the processes of these tasks. */
known_list identities_list_in_processes(struct identities *identities, const task_list *tasks,
                                        const struct task_filter *filter);
/* Takes the process's places in the v1 trees of limits from the kernel's ids. */
void identities_label_limits(const struct identities *identities, struct process *process,
                             const struct limit_cgroups *cgroups);
