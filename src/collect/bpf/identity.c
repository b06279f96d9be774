#include "collect/bpf/identity.h"

#include "base/mem.h"

#define CPU_CGROUP_CACHE_LIMIT 4096
/* How old a path from /proc may be, if it decides what is counted and if it is only shown. */
#define TARGET_CGROUP_AGE_NS (500 * NS_PER_MS)
#define SHOWN_CGROUP_AGE_NS (5 * NS_PER_S)

void identities_free(struct identities *identities)
{
    MAP_FOREACH (entry, &identities->cpu_cgroups)
        free(entry->pointer);
    map_free(&identities->cpu_cgroups);
}

static bool fits(const struct task *task, const struct totals *totals, uint64_t seen_ns)
{
    return task->tid == (pid_t)totals->tid && task->process->pid == (pid_t)totals->pid &&
           task->born_ns <= seen_ns + NS_PER_MS;
}

static struct task *find_task(struct identities *identities, const struct totals *totals)
{
    struct registry *registry = &identities->view->context->registry;
    uint64_t seen_ns = kernel_view_run_ns(identities->view, totals->report.time_ns);
    pid_t pid = (pid_t)totals->pid, tid = (pid_t)totals->tid;
    struct task *task = registry_find(registry, tid);
    if (task && fits(task, totals, seen_ns))
        return task;
    /* Its id may have passed to a later task before the report was handled. */
    for (size_t i = task ? registry->ended.count : 0; i-- > 0;)
        if (fits(registry->ended.items[i], totals, seen_ns))
            return registry->ended.items[i];
    if (task || tid == pid || (totals->flags & TOTALS_EXITING))
        return registry_get(registry, pid, tid, seen_ns);
    /* Reading /proc for each of 10,000 threads would take a fifth of a second. */
    struct proc_stat stat = {.ppid = (pid_t)totals->ppid, .thread_count = totals->threads};
    memcpy(stat.name, totals->name, sizeof totals->name);
    return registry_observe(registry, pid, tid, &stat, seen_ns);
}

/* For a task that can no longer be asked. Walks the tree. */
static void find_cpu_cgroup(struct identities *identities, struct task *task, uint64_t id)
{
    const struct cgroups *tree = &identities->view->context->quotas.tree;
    if (!tree->v1 || identities->cpu_cgroups.count >= CPU_CGROUP_CACHE_LIMIT)
        return;
    struct strbuf path = {0};
    if (id == cgroups_id_of(tree, "/"))
        strbuf_putc(&path, '/');
    else if (!cgroups_find_id(tree, id, &path)) /* it is gone, or above what is mounted here */
        strbuf_puts(&path, task->cpu_cgroup ? task->cpu_cgroup : "/");
    task_set_label(&task->cpu_cgroup, path.bytes);
    map_insert(&identities->cpu_cgroups, id, NULL)->pointer = strbuf_take(&path);
}

static void label_cpu_cgroup(struct identities *identities, struct known_task *known,
                             uint64_t now_ns)
{
    struct task *task = known->task;
    uint64_t id = known->last.cpu_cgroup_id;
    const struct map_entry *cached = map_find(&identities->cpu_cgroups, id);
    known->labelled_cpu_cgroup_id = id;
    if (cached) {
        task_set_label(&task->cpu_cgroup, cached->pointer);
        return;
    }
    labels_refresh_cgroup(&identities->view->context->labels, task, now_ns, 0);
    /* What /proc said is that cgroup's path only if the task has not moved or ended since. */
    report_list again = {0};
    if (!task->ended_ns && identities->cpu_cgroups.count < CPU_CGROUP_CACHE_LIMIT &&
        program_fetch_task(identities->view->program, known->last.report.task, 0, &again)) {
        const struct totals *totals = report_totals(reports_at(&again, 0));
        if (totals->born_ns == known->last.born_ns && totals->cpu_cgroup_id == id &&
            !(totals->flags & TOTALS_EXITING))
            map_insert(&identities->cpu_cgroups, id, NULL)->pointer =
                task->cpu_cgroup ? mem_strdup(task->cpu_cgroup) : NULL;
    }
    vec_free(&again);
    if (!map_find(&identities->cpu_cgroups, id))
        find_cpu_cgroup(identities, task, id);
}

/* Reports have only the v2 cgroup and the cpu controller's. The other v1 trees need /proc. */
static void label_v1_cgroup(struct context *context, struct task *task, bool moved, uint64_t now_ns)
{
    struct labels *labels = &context->labels;
    struct task *leader = registry_find(&context->registry, task->process->pid);
    if (!leader || leader->process != task->process || leader->ended_ns ||
        context->scope.splits_processes)
        leader = task;
    uint64_t age_ns = labels->v1_controller ? TARGET_CGROUP_AGE_NS : SHOWN_CGROUP_AGE_NS;
    /* A newborn has its creator's cgroup, and most end before a read would be worth its cost. */
    if (moved || !leader->v1_cgroup || u64_excess(now_ns, leader->born_ns) > TARGET_CGROUP_AGE_NS)
        labels_refresh_cgroup(labels, leader, now_ns, moved ? 0 : age_ns);
    if (leader == task)
        return;
    task_set_label(&task->v1_cgroup, leader->v1_cgroup);
    task->cgroup_read_ns = now_ns;
}

/* No record of an exec comes from a CPU that has just come online, or while ratetop is stalled. */
static void label_last_name(struct task *task, const struct totals *totals)
{
    if (totals->report.kind != REPORT_EXIT || totals->threads != 1 ||
        strncmp(task->name, totals->name, NAME_BYTES) == 0)
        return;
    task_set_name(task, totals->name);
    process_note_exec(task->process);
}

static void label(struct identities *identities, struct known_task *known, bool first,
                  uint64_t now_ns)
{
    struct context *context = identities->view->context;
    struct task *task = known->task;
    struct process *process = task->process;
    const struct totals *totals = &known->last;
    process->uid = totals->uid;
    process->uid_read_ns = now_ns;
    label_last_name(task, totals);
    if (now_ns < process->relabelled_ns)
        return;
    bool moved = !first && known->labelled_cpu_cgroup_id != totals->cpu_cgroup_id;
    labels_set_cgroup_id(&context->labels, task, totals->cgroup_id);
    if (context->labels.has_v1)
        label_v1_cgroup(context, task, moved, now_ns);
    if (first || moved)
        label_cpu_cgroup(identities, known, now_ns);
    if (!context->labels.has_v1)
        task->cgroup_read_ns = now_ns;
    if (process->ppid != (pid_t)totals->ppid && totals->ppid && !known->exited_ns)
        registry_set_parent(&context->registry, process, (pid_t)totals->ppid, now_ns);
}

/* A quick test, which spares the registry the tasks of the rest of the machine. */
static bool may_be_in_scope(const struct context *context, const struct totals *totals)
{
    if (context->scope.target->kind == TARGET_USER)
        return target_has_user(context->scope.target, totals->uid);
    if (!scope_is_named(&context->scope))
        return true;
    const struct task *leader = registry_find(&context->registry, (pid_t)totals->pid);
    const struct task *task = registry_find(&context->registry, (pid_t)totals->tid);
    return (leader && leader->process->chosen) || (task && task->chosen);
}

static bool is_candidate(const struct context *context, const struct known_task *known)
{
    return (known->task && known->task->chosen) || may_be_in_scope(context, &known->last);
}

static bool is_live_candidate(const struct known_task *known, const void *context)
{
    return !known->exited_ns && is_candidate(context, known);
}

known_list identities_list_in_processes(struct identities *identities, const task_list *tasks,
                                        const struct task_filter *filter)
{
    known_list list = {0};
    struct map pids = {0};
    VEC_FOREACH (task, tasks) {
        uint32_t pid = (uint32_t)(*task)->process->pid;
        bool added;
        map_insert(&pids, pid, &added);
        if (added)
            task_index_list_threads(identities->index, pid, filter, &list);
    }
    map_free(&pids);
    return list;
}

struct task_filter identities_candidates(const struct identities *identities)
{
    return (struct task_filter){is_live_candidate, identities->view->context, .limit = SIZE_MAX};
}

known_list identities_list_in_target(struct identities *identities,
                                     const struct task_filter *filter)
{
    const struct scope *scope = &identities->view->context->scope;
    if (scope_is_named(scope))
        return identities_list_in_processes(identities, &scope->members, filter);
    known_list list = {0};
    task_index_list(identities->index, filter, &list);
    return list;
}

struct task *identities_task_in_scope(struct identities *identities, struct known_task *known)
{
    struct context *context = identities->view->context;
    const struct totals *totals = &known->last;
    if (!is_candidate(context, known))
        return NULL;
    bool first = !known->task || known->task->tid != (pid_t)totals->tid;
    if (first) {
        task_release(known->task);
        known->task = task_retain(find_task(identities, totals));
    }
    uint64_t now_ns = kernel_view_run_ns(identities->view, totals->report.time_ns);
    label(identities, known, first, now_ns);
    return scope_contains(&context->scope, known->task, now_ns) ? known->task : NULL;
}

void identities_label_limits(const struct identities *identities, struct process *process,
                             const struct limit_cgroups *cgroups)
{
    struct labels *labels = &identities->view->context->labels;
    labels_set_limit_cgroup_id(labels, process, CONTROLLER_MEMORY, cgroups->memory);
    labels_set_limit_cgroup_id(labels, process, CONTROLLER_IO, cgroups->io);
    labels_set_limit_cgroup_id(labels, process, CONTROLLER_PIDS, cgroups->pids);
}
