#include "task/registry.h"

#include <string.h>

#include "base/mem.h"

#define UNKNOWN_NAME "(unknown)"
#define ENDED_THREADS_NAME "(ended threads)"
/* Two events that both report one fork stamp it this close together. */
#define REPEAT_WITHIN_NS NS_PER_MS
/* /proc shows a task before its fork is stamped, and its creator can be preempted in between. */
#define STAMPED_WITHIN_NS (250 * NS_PER_MS)

void registry_free(struct registry *registry)
{
    MAP_FOREACH (entry, &registry->tasks)
        task_release(entry->pointer);
    map_free(&registry->tasks);
    task_list_free(&registry->ended);
    task_list_free(&registry->last_exit);
}

struct task *registry_find(const struct registry *registry, pid_t tid)
{
    return map_pointer(&registry->tasks, (uint64_t)tid);
}

static struct task *find_in(const struct registry *registry, pid_t pid, pid_t tid)
{
    struct task *task = registry_find(registry, tid);
    return task && task->process->pid == pid ? task : NULL;
}

static void set_live(struct task *task)
{
    struct process *process = task->process;
    task->ended_ns = 0;
    task->previous_live = NULL;
    task->next_live = process->live_threads;
    if (task->next_live)
        task->next_live->previous_live = task;
    process->live_threads = task;
    process->exited = false;
}

static void set_ended(struct registry *registry, struct task *task, uint64_t now_ns)
{
    struct process *process = task->process;
    if (task->ended_ns)
        return;
    task->ended_ns = u64_max(now_ns, 1);
    *(task->previous_live ? &task->previous_live->next_live : &process->live_threads) =
        task->next_live;
    if (task->next_live)
        task->next_live->previous_live = task->previous_live;
    if (now_ns > process->seen_ns && process->thread_count)
        process->thread_count--;
    vec_push(&registry->ended, task_retain(task));
}

static void end_all_threads(struct registry *registry, struct process *process, uint64_t now_ns)
{
    while (process->live_threads)
        set_ended(registry, process->live_threads, now_ns);
    process->thread_count = 0;
    process->exited = true;
}

static struct task *add_task(struct registry *registry, struct process *process, pid_t tid,
                             const char *name, uint64_t now_ns)
{
    struct task *task = task_create(++registry->next_id, process, tid, name);
    task->seen_ns = now_ns;

    struct task *replaced = registry_find(registry, tid);
    if (replaced && task_is_leader(replaced))
        end_all_threads(registry, replaced->process, now_ns);
    else if (replaced)
        set_ended(registry, replaced, now_ns);
    task_release(replaced);
    map_insert(&registry->tasks, (uint64_t)tid, NULL)->pointer = task;
    set_live(task);
    return task;
}

static struct process *new_process(struct registry *registry, pid_t pid, pid_t ppid,
                                   uint64_t now_ns)
{
    struct process *process = mem_zeroed(1, sizeof *process);
    *process = (struct process){.id = ++registry->next_id,
                                .pid = pid,
                                .ppid = ppid,
                                .uid = TASK_UID_UNKNOWN,
                                .seen_ns = now_ns,
                                .thread_count = 1};
    const struct task *parent = registry_find(registry, ppid);
    struct proc_stat stat;
    if (parent)
        memcpy(process->parent_name, parent->process->name, TASK_NAME_SIZE);
    else if (ppid > 0 && procfs_read_stat(registry->procfs, ppid, ppid, &stat))
        memcpy(process->parent_name, stat.name, TASK_NAME_SIZE - 1);
    return process;
}

static void take_stat(struct registry *registry, struct task *task, const struct proc_stat *stat,
                      uint64_t now_ns)
{
    struct process *process = task->process;
    task->start_ticks = stat->start_ticks;
    process->ppid = stat->ppid;
    task_set_name(task, stat->name);
    if (task_is_leader(task) && strlen(stat->name) >= TASK_NAME_SIZE)
        task_set_label(&process->long_name, stat->name);
    if (stat->ending)
        set_ended(registry, task, now_ns);
    else if (task->ended_ns)
        set_live(task);
    const struct task *leader = registry_find(registry, process->pid);
    bool zombie_leader = leader && leader->ended_ns;
    process->thread_count = (uint32_t)u64_excess(stat->thread_count, zombie_leader);
    process->seen_ns = now_ns;
    process->exited = !process->live_threads && !process->thread_count;
}

static bool is_same_task(const struct task *task, const struct proc_stat *stat)
{
    return task && (!task->start_ticks || task->start_ticks == stat->start_ticks);
}

static struct task *observe_leader(struct registry *registry, pid_t pid,
                                   const struct proc_stat *stat, uint64_t now_ns)
{
    struct task *task = find_in(registry, pid, pid);
    if (!is_same_task(task, stat))
        task = add_task(registry, new_process(registry, pid, stat->ppid, now_ns), pid, "", now_ns);
    take_stat(registry, task, stat, now_ns);
    return task;
}

static struct task *get_leader(struct registry *registry, pid_t pid, uint64_t now_ns)
{
    struct task *task = find_in(registry, pid, pid);
    struct proc_stat stat;
    if (task)
        return task;
    if (procfs_read_stat(registry->procfs, pid, pid, &stat))
        return observe_leader(registry, pid, &stat, now_ns);
    task = add_task(registry, new_process(registry, pid, 0, now_ns), pid, UNKNOWN_NAME, now_ns);
    end_all_threads(registry, task->process, now_ns);
    return task;
}

struct task *registry_observe(struct registry *registry, pid_t pid, pid_t tid,
                              const struct proc_stat *stat, uint64_t now_ns)
{
    if (tid == pid)
        return observe_leader(registry, pid, stat, now_ns);
    struct process *process = get_leader(registry, pid, now_ns)->process;
    struct task *task = registry_find(registry, tid);
    if (!is_same_task(task, stat) || task->process != process)
        task = add_task(registry, process, tid, "", now_ns);
    take_stat(registry, task, stat, now_ns);
    return task;
}

struct task *registry_get(struct registry *registry, pid_t pid, pid_t tid, uint64_t now_ns)
{
    struct task *task = find_in(registry, pid, tid);
    if (task)
        return task;
    struct task *leader = get_leader(registry, pid, now_ns);
    struct proc_stat stat;
    if (tid == pid)
        return leader;
    if (procfs_read_stat(registry->procfs, pid, tid, &stat))
        return registry_observe(registry, pid, tid, &stat, now_ns);
    struct process *process = leader->process;
    bool exited = process->exited;
    task = add_task(registry, process, tid, process->name, now_ns);
    set_ended(registry, task, now_ns);
    process->exited = exited;
    return task;
}

void registry_add_threads(struct registry *registry, pid_t pid, uint64_t now_ns)
{
    pid_list tids = {0};
    procfs_list_threads(registry->procfs, pid, &tids);
    VEC_FOREACH (tid, &tids)
        registry_get(registry, pid, *tid, now_ns);
    vec_free(&tids);
}

void registry_set_parent(struct registry *registry, struct process *process, pid_t ppid,
                         uint64_t now_ns)
{
    process->ppid = ppid;
    if (ppid > 0)
        memcpy(process->parent_name, get_leader(registry, ppid, now_ns)->process->name,
               TASK_NAME_SIZE);
}

struct task *registry_make_stand_in(struct registry *registry, struct process *process)
{
    return task_create(++registry->next_id, process, 0, ENDED_THREADS_NAME);
}

void registry_end(struct registry *registry, struct task *task, uint64_t now_ns)
{
    struct process *process = task->process;
    if (task->ended_ns)
        return;
    set_ended(registry, task, now_ns);
    if (!process->live_threads && process->thread_count)
        registry_add_threads(registry, process->pid, now_ns); /* some may never have run for us */
    if (!process->live_threads)
        end_all_threads(registry, process, now_ns);
}

static struct task **last_exit_of(struct registry *registry, int cpu)
{
    vec_extend_zeroed(&registry->last_exit, (size_t)cpu + 1);
    return &registry->last_exit.items[cpu];
}

void registry_note_switch(struct registry *registry, int cpu)
{
    struct task **last = last_exit_of(registry, cpu);
    task_release(*last);
    *last = NULL;
}

struct task *registry_resolve(struct registry *registry, pid_t pid, pid_t tid, int cpu,
                              uint64_t now_ns)
{
    if (pid > 0 && tid > 0)
        return registry_get(registry, pid, tid, now_ns);
    if (tid != RECORD_TASK_GONE && pid != RECORD_TASK_GONE)
        return NULL;
    struct task *last = *last_exit_of(registry, cpu);
    if (last && (pid == RECORD_TASK_GONE || pid == last->process->pid))
        return last;
    return pid > 0 ? get_leader(registry, pid, now_ns) : NULL;
}

struct task *registry_apply_fork(struct registry *registry, const struct record *record,
                                 struct task **creator)
{
    uint64_t now_ns = record->time_ns;
    *creator = NULL;
    if (record->pid <= 0 || record->tid <= 0)
        return NULL;
    if (record->creator.pid > 0 && record->creator.tid > 0 && record->creator.tid != record->tid)
        *creator = registry_get(registry, record->creator.pid, record->creator.tid, now_ns);

    struct task *task = find_in(registry, record->pid, record->tid);
    bool only_from_proc = task && task->start_ticks && !task->born_ns && !task->exit_recorded;
    if (task && task->seen_ns + (only_from_proc ? STAMPED_WITHIN_NS : REPEAT_WITHIN_NS) >= now_ns) {
        task->born_ns = task->born_ns ? task->born_ns : now_ns;
        return task;
    }
    struct process *process;
    if (record->tid == record->pid) {
        process = new_process(registry, record->pid, record->creator.pid, now_ns);
    } else {
        process = get_leader(registry, record->pid, now_ns)->process;
        process->thread_count += now_ns > process->seen_ns;
    }
    task = add_task(registry, process, record->tid, *creator ? (*creator)->name : UNKNOWN_NAME,
                    now_ns);
    task->born_ns = now_ns;
    return task;
}

struct task *registry_apply_name(struct registry *registry, const struct record *record)
{
    if (record->pid <= 0 || record->tid <= 0)
        return NULL;
    struct task *task = registry_get(registry, record->pid, record->tid, record->time_ns);
    struct process *process = task->process;
    task_set_name(task, record->name.text);
    if (!record->name.exec)
        return task;
    task->incarnation += task->exit_recorded;
    task->exit_recorded = false;
    /* One thread is left, under the leader's id. A setuid exec has even reported an exit. */
    if (task->ended_ns)
        set_live(task);
    for (struct task *other = process->live_threads, *next; other; other = next) {
        next = other->next_live;
        if (other != task && other->seen_ns <= record->time_ns)
            set_ended(registry, other, record->time_ns);
    }
    if (record->time_ns > process->seen_ns)
        process->thread_count = 1;
    process_note_exec(process);
    return task;
}

struct task *registry_apply_exit(struct registry *registry, const struct record *record, int cpu)
{
    registry_note_switch(registry, cpu);
    if (record->pid <= 0 || record->tid <= 0)
        return NULL;
    struct task *task = registry_get(registry, record->pid, record->tid, record->time_ns);
    *last_exit_of(registry, cpu) = task_retain(task);
    registry_end(registry, task, record->time_ns);
    task->exit_recorded = true;
    return task;
}

bool registry_confirm_alive(struct registry *registry, struct task *task, uint64_t now_ns)
{
    struct proc_stat stat;
    if (registry_find(registry, task->tid) != task)
        return false;
    if (!procfs_read_stat(registry->procfs, task->process->pid, task->tid, &stat))
        return procfs_was_unreadable(registry->procfs) && !task->ended_ns;
    if (!is_same_task(task, &stat) || stat.ending)
        return false;
    take_stat(registry, task, &stat, now_ns);
    return true;
}

void registry_verify(struct registry *registry, uint64_t now_ns)
{
    task_list live = {0};
    MAP_FOREACH (entry, &registry->tasks)
        if (!((struct task *)entry->pointer)->ended_ns)
            vec_push(&live, task_retain(entry->pointer));
    VEC_FOREACH (task, &live)
        if (!registry_confirm_alive(registry, *task, now_ns))
            registry_end(registry, *task, now_ns);
    task_list_free(&live);
}

void registry_sweep(struct registry *registry, uint64_t before_ns, pid_list *forgotten)
{
    size_t kept = 0;
    VEC_FOREACH (entry, &registry->ended) {
        struct task *task = *entry;
        bool current = task->ended_ns && registry_find(registry, task->tid) == task;
        /* A process is found through its leader, which must therefore outlast its other threads. */
        bool needed = task_is_leader(task) && task->process->live_threads;
        if (current && (needed || u64_max(task->ended_ns, task->zombie_ns) >= before_ns)) {
            registry->ended.items[kept++] = task;
            continue;
        }
        if (current) {
            if (task_is_leader(task))
                vec_push(forgotten, task->tid);
            map_remove(&registry->tasks, (uint64_t)task->tid);
            task->references--; /* the list's own reference is still there */
        }
        task_release(task);
    }
    registry->ended.count = kept;
}
