#include "task/scope.h"

#include <unistd.h>

/* How old a user or cgroup may be where it decides whether a task is counted. */
#define MEMBERSHIP_AGE_NS (500 * NS_PER_MS)

static void choose(struct scope *scope, struct task *task, bool whole_process)
{
    if (task->process->chosen || (task->chosen && !whole_process))
        return;
    task->chosen = true;
    task->process->chosen = whole_process;
    for (struct task *thread = task->process->live_threads; whole_process && thread;
         thread = thread->next_live)
        thread->chosen = true;
    vec_push(&scope->members, task_retain(task));
}

static bool name_task(struct scope *scope, pid_t id, bool whole_process, uint64_t now_ns,
                      struct error *error)
{
    const char *noun = whole_process ? "process" : "thread";
    struct proc_status status;
    if (id <= 0 || !procfs_read_status(scope->registry->procfs, id, &status))
        return error_fail(error, "no such %s: %d; `ps -e%s` lists those that exist", noun, id,
                          whole_process ? "" : "L");
    struct task *task =
        registry_get(scope->registry, status.pid, whole_process ? status.pid : id, now_ns);
    if (whole_process ? task->process->exited : task->ended_ns != 0)
        return error_fail(error, "%s %d has already exited; choose one that is running", noun, id);
    choose(scope, task, whole_process);
    vec_push(&scope->named, task_retain(task));
    return true;
}

/* Counts each process's threads in the cgroup. */
static void list_processes(struct scope *scope)
{
    pid_list tids = {0};
    cgroups_list_threads(&scope->tree, strbuf_text(&scope->cgroup), &tids);
    map_clear(&scope->processes);
    VEC_FOREACH (tid, &tids) {
        const struct task *task = registry_find(scope->registry, *tid);
        struct proc_status status;
        if (task && !task->ended_ns)
            map_insert(&scope->processes, (uint64_t)task->process->pid, NULL)->number++;
        else if (*tid && procfs_read_status(scope->registry->procfs, *tid, &status))
            map_insert(&scope->processes, (uint64_t)status.pid, NULL)->number++;
    }
    vec_free(&tids);
}

/* Any v1 cgroup can hold single threads, but few do, and a process's own totals are worth having.
 */
static bool has_part_of_a_process(struct scope *scope)
{
    struct procfs *procfs = scope->registry->procfs;
    pid_list tids = {0};
    bool found = false;
    MAP_FOREACH (entry, &scope->processes) {
        procfs_list_threads(procfs, (pid_t)entry->key, &tids);
        for (size_t i = 0; !found && tids.count > entry->number && i < tids.count; i++) {
            struct proc_cgroups paths;
            const char *path = procfs_read_cgroups(procfs, (pid_t)entry->key, tids.items[i], &paths)
                                   ? labels_pick_v1_cgroup(scope->labels, &paths)
                                   : NULL;
            found = path && !cgroup_contains(strbuf_text(&scope->cgroup), path);
        }
    }
    vec_free(&tids);
    return found;
}

static bool choose_cgroup(struct scope *scope, struct error *error)
{
    if (!cgroups_resolve(&scope->tree, scope->registry->procfs->os, scope->target->cgroup,
                         &scope->cgroup, error))
        return false;
    scope->splits_processes = cgroups_is_threaded(&scope->tree, scope->cgroup.bytes);
    if (scope->tree.v1 || scope->splits_processes)
        list_processes(scope);
    if (scope->tree.v1) {
        scope->labels->v1_controller = scope->tree.controller;
        scope->splits_processes = has_part_of_a_process(scope);
    }
    return true;
}

bool scope_init(struct scope *scope, const struct target *target, struct registry *registry,
                struct labels *labels, uint64_t now_ns, struct error *error)
{
    *scope = (struct scope){.target = target, .registry = registry, .labels = labels};
    scope->since_ticks =
        (target->descendants_ns ? target->descendants_ns
                                : os_now_ns(registry->procfs->os, CLOCK_BOOTTIME)) /
        registry->procfs->tick_ns;
    if (target->kind == TARGET_CGROUP)
        return choose_cgroup(scope, error);
    VEC_FOREACH (pid, &target->pids)
        if (!name_task(scope, *pid, true, now_ns, error))
            return false;
    VEC_FOREACH (pid, &target->descendants)
        name_task(scope, *pid, true, now_ns, NULL);
    VEC_FOREACH (tid, &target->tids)
        if (!name_task(scope, *tid, false, now_ns, error))
            return false;
    return true;
}

bool scope_set_command(struct scope *scope, pid_t pid, uint64_t now_ns, struct error *error)
{
    VEC_FOREACH (member, &scope->members) {
        (*member)->chosen = (*member)->process->chosen = false;
        for (struct task *thread = (*member)->process->live_threads; thread;
             thread = thread->next_live)
            thread->chosen = false;
    }
    task_list_free(&scope->members);
    task_list_free(&scope->named);
    return name_task(scope, pid, true, now_ns, error);
}

void scope_free(struct scope *scope)
{
    strbuf_free(&scope->cgroup);
    cgroups_free(&scope->tree);
    map_free(&scope->processes);
    task_list_free(&scope->named);
    task_list_free(&scope->members);
}

bool scope_is_named(const struct scope *scope)
{
    return target_is_named(scope->target);
}

bool scope_is_machine(const struct scope *scope)
{
    return scope->target->kind == TARGET_MACHINE;
}

static bool contains(const struct scope *scope, struct task *task, uint64_t now_ns,
                     uint64_t max_age_ns)
{
    switch (scope->target->kind) {
    case TARGET_MACHINE:
        return true;
    case TARGET_USER:
        labels_refresh_user(scope->labels, task->process, now_ns, max_age_ns);
        return target_has_user(scope->target, task->process->uid);
    case TARGET_CGROUP:
        labels_refresh_cgroup(scope->labels, task, now_ns, max_age_ns);
        const char *path = scope->tree.v1 ? labels_cgroup_of(scope->labels, task) : task->cgroup;
        return path && cgroup_contains(strbuf_text(&scope->cgroup), path);
    default:
        return task->chosen;
    }
}

bool scope_contains(const struct scope *scope, struct task *task, uint64_t now_ns)
{
    return contains(scope, task, now_ns, MEMBERSHIP_AGE_NS);
}

bool scope_contains_now(const struct scope *scope, struct task *task, uint64_t now_ns)
{
    return contains(scope, task, now_ns, 0);
}

void scope_list_processes(struct scope *scope)
{
    if (scope->splits_processes)
        list_processes(scope);
}

bool scope_has_process(const struct scope *scope, struct task *leader, uint64_t now_ns)
{
    return scope->splits_processes ? map_find(&scope->processes, (uint64_t)leader->tid) != NULL
                                   : scope_contains_now(scope, leader, now_ns);
}

void scope_note_birth(struct scope *scope, const struct task *creator, struct task *child)
{
    if (creator->chosen && (!task_is_leader(child) || scope->target->follow_children))
        choose(scope, child, task_is_leader(child));
}

static void include_if_child(struct scope *scope, pid_t pid, uint64_t now_ns)
{
    struct proc_stat stat;
    if (pid == getpid() || !procfs_read_stat(scope->registry->procfs, pid, pid, &stat) ||
        stat.start_ticks < scope->since_ticks)
        return;
    struct task *child = registry_observe(scope->registry, pid, pid, &stat, now_ns);
    const struct task *parent = registry_find(scope->registry, stat.ppid);
    if (parent && !parent->process->exited)
        scope_note_birth(scope, parent, child);
}

void scope_find_children(struct scope *scope, uint64_t now_ns)
{
    pid_list pids = {0};
    if (scope_is_named(scope) && scope->target->follow_children)
        procfs_list_processes(scope->registry->procfs, &pids);
    /* Pids wrap, so a child can be listed before its parent. */
    for (size_t known = SIZE_MAX; known != scope->members.count;) {
        known = scope->members.count;
        VEC_FOREACH (pid, &pids)
            include_if_child(scope, *pid, now_ns);
    }
    vec_free(&pids);
}

void scope_catch_up(struct scope *scope, uint64_t now_ns)
{
    if (scope->target->descendants_ns)
        scope_find_children(scope, now_ns);
}

size_t scope_named_thread_count(const struct scope *scope)
{
    size_t count = 0;
    VEC_FOREACH (task, &scope->named)
        count += (*task)->process->chosen ? (*task)->process->thread_count : 1;
    return count;
}

/* Records cannot tell: they may lag or be lost, and a setuid exec reports an exit. */
static bool is_alive(struct scope *scope, struct task *member, uint64_t now_ns)
{
    if (registry_confirm_alive(scope->registry, member, now_ns))
        return true;
    const struct process *process = member->process;
    if (!process->chosen || registry_find(scope->registry, member->tid) != member)
        return false;
    if (!process->exited)
        registry_add_threads(scope->registry, process->pid, now_ns);
    for (struct task *thread = process->live_threads; thread; thread = thread->next_live)
        if (thread != member && registry_confirm_alive(scope->registry, thread, now_ns))
            return true;
    /* One of them may have just taken over the leader's id by an exec. */
    return !process->exited && registry_confirm_alive(scope->registry, member, now_ns);
}

bool scope_has_ended(const struct scope *scope)
{
    return scope_is_named(scope) && !scope->members.count;
}

bool scope_check_ended(struct scope *scope, uint64_t now_ns)
{
    bool any_alive = false;
    scope->member_exited = false;
    size_t kept = 0;
    VEC_FOREACH (entry, &scope->members) {
        struct task *member = *entry;
        bool trusted = any_alive && !member->ended_ns;
        if (trusted || is_alive(scope, member, now_ns)) {
            any_alive = true;
            scope->members.items[kept++] = member;
        } else {
            task_release(member);
        }
    }
    scope->members.count = kept;
    return scope_is_named(scope) && !any_alive;
}
