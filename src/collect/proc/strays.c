#include "collect/proc/strays.h"

#include <unistd.h>

void strays_free(struct strays *strays)
{
    map_free(&strays->clocks);
}

void strays_add(struct strays *strays, pid_t pid)
{
    map_insert(&strays->clocks, (uint64_t)pid, NULL);
}

bool strays_have(const struct strays *strays, pid_t pid)
{
    return map_find(&strays->clocks, (uint64_t)pid) != NULL;
}

static bool is_ancestor(struct context *context, pid_t pid)
{
    struct proc_stat stat;
    VEC_FOREACH (named, &context->scope.named)
        for (pid_t above = (*named)->process->ppid;
             above > 1 && procfs_read_stat(&context->procfs, above, above, &stat);
             above = stat.ppid)
            if (above == pid)
                return true;
    return false;
}

/*
 * Init or ratetop adopts an orphan. Any other ancestor may too, as a subreaper, but the children
 * that a shell starts are in the shell's own session.
 */
bool strays_looks_orphaned(struct context *context, pid_t pid, pid_t ppid)
{
    return pid != getpid() && (ppid == 1 || ppid == getpid() ||
                               (getsid(pid) != getsid(ppid) && is_ancestor(context, ppid)));
}

void strays_find_unrecorded(struct strays *strays, struct context *context)
{
    pid_list pids = {0};
    procfs_list_processes(&context->procfs, &pids);
    VEC_FOREACH (pid, &pids) {
        const struct task *task = registry_find(&context->registry, *pid);
        if (task && !task->chosen && !task->birth_recorded &&
            task->start_ticks >= context->scope.since_ticks &&
            strays_looks_orphaned(context, *pid, task->process->ppid))
            strays_add(strays, *pid);
    }
    vec_free(&pids);
}

void strays_review(struct strays *strays, struct context *context, struct interval *interval)
{
    pid_list gone = {0};
    bool ran = false;
    MAP_FOREACH (entry, &strays->clocks) {
        uint64_t clock_ns = UINT64_MAX;
        if (!procfs_read_process_cpu(&context->procfs, (pid_t)entry->key, &clock_ns))
            vec_push(&gone, (pid_t)entry->key);
        ran |= clock_ns != entry->number;
        entry->number = clock_ns;
    }
    if (ran || gone.count)
        strays_mark(context, interval);
    VEC_FOREACH (pid, &gone)
        map_remove(&strays->clocks, (uint64_t)*pid);
    vec_free(&gone);
}

void strays_mark(const struct context *context, struct interval *interval)
{
    usage_mark(&interval->total_usage, CELL_GAP, USAGE_ALL);
    interval_mark_totals(interval, &context->events, FROM_ROWS, CELL_GAP);
    interval_report_loss(interval, LOSS_STRAYS);
}
