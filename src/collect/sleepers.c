#include "collect/sleepers.h"

/* At a shorter interval, a sleeper's labels are not read for every frame. */
#define LABEL_AGE_NS (500 * NS_PER_MS)

void sleepers_begin(struct sleepers *sleepers, struct context *context, bool first)
{
    sleepers_free(sleepers);
    if (first && context->scope.target->descendants_ns)
        procfs_list_processes(&context->procfs, &sleepers->strangers);
    MAP_FOREACH (entry, &context->registry.tasks) {
        struct task *task = entry->pointer;
        if (task_is_leader(task) && (task->chosen || !scope_is_named(&context->scope)))
            vec_push(&sleepers->leaders, task_retain(task));
    }
}

static void adopt_if_zombie_child(struct context *context, pid_t pid, uint64_t now_ns)
{
    struct proc_stat stat;
    if (!procfs_read_stat(&context->procfs, pid, pid, &stat) || stat.state != 'Z' ||
        stat.thread_count > 1)
        return;
    const struct task *parent = registry_find(&context->registry, stat.ppid);
    if (!parent || !parent->process->chosen)
        return;
    struct task *zombie = registry_observe(&context->registry, pid, pid, &stat, now_ns);
    zombie->chosen = true;
    zombie->process->end.shown = true; /* it ended before we looked */
    zombie->zombie_ns = now_ns;
}

static void set_parent(struct context *context, struct process *process, pid_t ppid,
                       uint64_t now_ns)
{
    if (ppid == process->ppid)
        return;
    registry_set_parent(&context->registry, process, ppid, now_ns);
    process->relabelled_ns = now_ns;
}

static bool read_stat(struct context *context, const struct task *leader, struct proc_stat *stat)
{
    return registry_find(&context->registry, leader->tid) == leader &&
           procfs_read_stat(&context->procfs, leader->tid, leader->tid, stat) &&
           (!leader->start_ticks || leader->start_ticks == stat->start_ticks);
}

static void check_zombie(struct context *context, struct task *leader, uint64_t now_ns)
{
    struct proc_stat stat;
    if (!read_stat(context, leader, &stat) || stat.state != 'Z')
        return;
    leader->start_ticks = stat.start_ticks;
    leader->zombie_ns = now_ns;
    set_parent(context, leader->process, stat.ppid, now_ns);
}

/* The registry knows of a parent's end only where it holds every process. */
static bool may_be_orphan(const struct context *context, const struct process *process)
{
    const struct task *parent = registry_find(&context->registry, process->ppid);
    return process->ppid && (!parent || parent->process->exited || scope_is_named(&context->scope));
}

static void renew_labels(struct context *context, struct task *leader, uint64_t now_ns)
{
    struct process *process = leader->process;
    if (interval_has_task(context->run->closing, leader) ||
        (process->renewed_ns && now_ns - process->renewed_ns < LABEL_AGE_NS) ||
        (context->scope.target->kind == TARGET_USER &&
         !scope_contains(&context->scope, leader, now_ns)))
        return;
    process->renewed_ns = now_ns;
    labels_check_move(&context->labels, leader, now_ns);
    struct proc_stat stat;
    if (may_be_orphan(context, process) && read_stat(context, leader, &stat))
        set_parent(context, process, stat.ppid, now_ns);
}

bool sleepers_step(struct sleepers *sleepers, struct context *context, uint64_t now_ns)
{
    if (sleepers->strangers.count) {
        adopt_if_zombie_child(context, sleepers->strangers.items[--sleepers->strangers.count],
                              now_ns);
        return true;
    }
    if (!sleepers->leaders.count)
        return false;
    struct task *leader = sleepers->leaders.items[--sleepers->leaders.count];
    /* No record tells of the end of a child that was gone before the attach could follow it. */
    if (!leader->ended_ns && context_sees_births(context) && !context_tracks(context, leader) &&
        !registry_confirm_alive(&context->registry, leader, now_ns))
        registry_end(&context->registry, leader, now_ns);
    if (leader->ended_ns)
        check_zombie(context, leader, now_ns);
    else
        renew_labels(context, leader, now_ns);
    task_release(leader);
    return true;
}

void sleepers_free(struct sleepers *sleepers)
{
    vec_free(&sleepers->strangers);
    task_list_free(&sleepers->leaders);
}
