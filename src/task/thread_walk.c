#include "task/thread_walk.h"

void thread_walk_begin(struct thread_walk *walk, const struct scope *scope)
{
    thread_walk_free(walk);
    if (!scope_is_named(scope))
        procfs_list_processes(scope->registry->procfs, &walk->pids);
    VEC_FOREACH (member, &scope->members)
        if ((*member)->process->chosen && !(*member)->process->exited)
            vec_push(&walk->pids, (*member)->process->pid);
}

bool thread_walk_step(struct thread_walk *walk, const struct scope *scope, uint64_t now_ns)
{
    struct registry *registry = scope->registry;
    if (walk->next_tid < walk->tids.count) {
        registry_get(registry, walk->pids.items[walk->next_pid - 1],
                     walk->tids.items[walk->next_tid++], now_ns);
        return true;
    }
    if (walk->next_pid == walk->pids.count) {
        thread_walk_free(walk);
        return false;
    }
    pid_t pid = walk->pids.items[walk->next_pid++];
    walk->tids.count = walk->next_tid = 0;
    struct task *leader = registry_get(registry, pid, pid, now_ns);
    if (scope->splits_processes || scope_contains(scope, leader, now_ns))
        procfs_list_threads(registry->procfs, pid, &walk->tids);
    return true;
}

void thread_walk_free(struct thread_walk *walk)
{
    vec_free(&walk->pids);
    vec_free(&walk->tids);
    *walk = (struct thread_walk){0};
}
