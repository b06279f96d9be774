#include "task/labels.h"

#include <string.h>
#include <unistd.h>

#include "base/hash.h"
#include "base/mem.h"
#include "base/secrets.h"
#include "os/cmdline.h"

enum {
    CACHE_LIMIT = 4096,
    /* A process can rewrite its command line, so this many known ones are read again each time. */
    COMMANDS_RENEWED = 24,
    /* Most never do. After this many readings without a change, one is read seldom. */
    REPEATS_OF_A_SETTLED_COMMAND = 2,
    /* Every frame has a copy of a command line. With its ellipsis, this much fits a recording. */
    COMMAND_BYTES_KEPT = 65000,
    /* Masking reads this far past the cut, for the end of a secret that lies across it. */
    COMMAND_BYTES_BEYOND = 4096,
};

/* A creator's labels may be this old when they pass to its child. */
#define INHERITED_AGE_NS (100 * NS_PER_MS)
#define COMMAND_AGE_NS (500 * NS_PER_MS)
#define SETTLED_COMMAND_AGE_NS (10 * NS_PER_S)

void labels_init(struct labels *labels, struct registry *registry)
{
    const struct os *os = registry->procfs->os;
    *labels = (struct labels){.registry = registry, .lookups = lookups_create(os->proc_root)};
    cgroups_init(&labels->cgroups, os);
    for (enum limit_controller each = 0; each < CONTROLLER_COUNT; each++)
        cgroups_init_for(&labels->limit_trees[each], os, controller_v1_name(each));
    name_list controllers = {0};
    cgroups_list_v1_controllers(os, &controllers);
    labels->has_v1 = controllers.count > 0;
    name_list_free(&controllers);
    struct proc_stat stat;
    for (pid_t pid = getpid(); pid > 0 && procfs_read_stat(registry->procfs, pid, pid, &stat);
         pid = stat.ppid)
        vec_push(&labels->ours, pid);
}

static void empty_cache(struct map *cache)
{
    MAP_FOREACH (entry, cache)
        free(entry->pointer);
    map_free(cache);
}

void labels_free(struct labels *labels)
{
    lookups_destroy(labels->lookups);
    empty_cache(&labels->cgroup_paths);
    empty_cache(&labels->user_names);
    cgroups_free(&labels->cgroups);
    for (enum limit_controller each = 0; each < CONTROLLER_COUNT; each++)
        cgroups_free(&labels->limit_trees[each]);
    vec_free(&labels->ours);
}

static struct map_entry *cache_entry(struct map *cache, uint64_t key, bool *missing)
{
    if (cache->count >= CACHE_LIMIT)
        empty_cache(cache);
    return map_insert(cache, key, missing);
}

static bool is_due(uint64_t *read_ns, uint64_t now_ns, uint64_t max_age_ns)
{
    if (*read_ns && u64_excess(now_ns, *read_ns) < max_age_ns)
        return false;
    *read_ns = u64_max(now_ns, 1);
    return true;
}

/* /proc shows it until it is reaped, after which its pid may be another's. */
static bool is_zombie(const struct labels *labels, const struct process *process)
{
    const struct task *leader = registry_find(labels->registry, process->pid);
    struct proc_stat stat;
    return leader && leader->process == process && leader->start_ticks &&
           procfs_read_stat(labels->registry->procfs, process->pid, 0, &stat) &&
           stat.start_ticks == leader->start_ticks;
}

void labels_refresh_user(struct labels *labels, struct process *process, uint64_t now_ns,
                         uint64_t max_age_ns)
{
    struct procfs *procfs = labels->registry->procfs;
    struct proc_status status;
    if (process->exited ? process->uid != TASK_UID_UNKNOWN || !is_zombie(labels, process)
                        : !is_due(&process->uid_read_ns, now_ns, max_age_ns))
        return;
    bool unchanged =
        process->uid != TASK_UID_UNKNOWN && procfs_is_owned_by(procfs, process->pid, process->uid);
    if (!unchanged && procfs_read_status(procfs, process->pid, &status))
        process->uid = status.uid;
}

const char *labels_pick_v1_cgroup(const struct labels *labels, const struct proc_cgroups *paths)
{
    const char *best = NULL;
    for (size_t i = 0; i < paths->v1_count; i++) {
        const struct proc_v1_cgroup *each = &paths->v1[i];
        if (labels->v1_controller ? strcmp(each->controller, labels->v1_controller) == 0
                                  : each->path != paths->cpu && cgroup_says_more(each->path, best))
            best = each->path;
    }
    return best;
}

const char *labels_cgroup_of(const struct labels *labels, const struct task *task)
{
    if (!labels->has_v1)
        return task->cgroup;
    if (labels->v1_controller)
        return strcmp(labels->v1_controller, "cpu") == 0 ? task->cpu_cgroup : task->v1_cgroup;
    const char *v1 =
        cgroup_says_more(task->v1_cgroup, task->cpu_cgroup) ? task->v1_cgroup : task->cpu_cgroup;
    /* A container that a runtime made in v1 alone stays in the v2 cgroup of that runtime. */
    bool v2_is_blind = !task->cgroup || strcmp(task->cgroup, "/") == 0 ||
                       (cgroup_names_container(v1) && !cgroup_names_container(task->cgroup));
    return v1 && v2_is_blind ? v1 : task->cgroup;
}

/* /proc shows a task that has begun to exit in the root of every v1 tree. */
static bool read_cgroups(const struct labels *labels, const struct task *task,
                         struct proc_cgroups *paths)
{
    struct procfs *procfs = labels->registry->procfs;
    pid_t pid = task->process->pid;
    if (!procfs_read_cgroups(procfs, pid, task->tid, paths))
        return false;
    bool in_roots = paths->v1_count > 0;
    for (size_t i = 0; i < paths->v1_count; i++)
        in_roots &= strcmp(paths->v1[i].path, "/") == 0;
    if (!in_roots ||
        !(cgroup_says_more(task->cpu_cgroup, "/") || cgroup_says_more(task->v1_cgroup, "/")))
        return true;
    struct proc_stat stat;
    return procfs_read_stat(procfs, pid, task->tid, &stat) && !stat.ending &&
           procfs_read_cgroups(procfs, pid, task->tid, paths);
}

static const char *v1_path_of(const struct proc_cgroups *paths, enum limit_controller controller)
{
    return controller == CONTROLLER_MEMORY ? paths->memory
           : controller == CONTROLLER_IO   ? paths->blkio
                                           : paths->pids;
}

static void take_cgroups(const struct labels *labels, struct task *task,
                         const struct proc_cgroups *paths)
{
    task_set_label(&task->cpu_cgroup, paths->cpu);
    task_set_label(&task->v1_cgroup, labels_pick_v1_cgroup(labels, paths));
    struct process *process = task->process;
    for (enum limit_controller each = 0; each < CONTROLLER_COUNT; each++)
        if (!process->limit_cgroup_ids[each])
            task_set_label(&process->limit_cgroups[each], v1_path_of(paths, each));
    if (paths->unified && !(task->cgroup && task->cgroup_id))
        task_set_label(&task->cgroup, paths->unified);
}

void labels_refresh_cgroup(struct labels *labels, struct task *task, uint64_t now_ns,
                           uint64_t max_age_ns)
{
    struct proc_cgroups paths;
    bool readable = !task->ended_ns || (task->zombie_ns && !labels_cgroup_of(labels, task));
    if (readable && is_due(&task->cgroup_read_ns, now_ns, max_age_ns) &&
        read_cgroups(labels, task, &paths))
        take_cgroups(labels, task, &paths);
}

static bool paths_differ(const char *known, const char *read)
{
    return known && read && strcmp(known, read) != 0;
}

void labels_check_move(struct labels *labels, struct task *leader, uint64_t now_ns)
{
    struct proc_cgroups paths;
    if (!read_cgroups(labels, leader, &paths))
        return;
    if (paths_differ(leader->cgroup, paths.unified) ||
        paths_differ(leader->cpu_cgroup, paths.cpu) ||
        paths_differ(leader->v1_cgroup, labels_pick_v1_cgroup(labels, &paths))) {
        leader->process->relabelled_ns = now_ns;
        for (struct task *thread = leader->process->live_threads; thread;
             thread = thread->next_live)
            thread->cgroup_id = thread->cgroup_read_ns = 0;
    }
    leader->cgroup_read_ns = now_ns;
    take_cgroups(labels, leader, &paths);
}

static char *find_cgroup(struct labels *labels, const struct task *task, uint64_t id)
{
    if (id == cgroups_id_of(&labels->cgroups, "/"))
        return mem_strdup("/");
    struct proc_cgroups likely;
    if (procfs_read_cgroups(labels->registry->procfs, task->process->pid, task->tid, &likely) &&
        likely.unified && cgroups_id_of(&labels->cgroups, likely.unified) == id)
        return mem_strdup(likely.unified);
    struct strbuf path = {0};
    return cgroups_find_id(&labels->cgroups, id, &path) ? strbuf_take(&path) : NULL;
}

void labels_set_cgroup_id(struct labels *labels, struct task *task, uint64_t id)
{
    if (id == task->cgroup_id)
        return;
    bool missing;
    struct map_entry *entry = cache_entry(&labels->cgroup_paths, id, &missing);
    if (missing)
        entry->pointer = find_cgroup(labels, task, id);
    task->cgroup_id = id;
    task->cgroup_read_ns = 0;
    task_set_label(&task->cgroup, entry->pointer);
}

static char *find_limit_cgroup(struct labels *labels, pid_t pid, enum limit_controller controller,
                               uint64_t id)
{
    const struct cgroups *tree = &labels->limit_trees[controller];
    if (id == cgroups_id_of(tree, "/"))
        return mem_strdup("/");
    struct proc_cgroups paths;
    const char *likely = procfs_read_cgroups(labels->registry->procfs, pid, pid, &paths)
                             ? v1_path_of(&paths, controller)
                             : NULL;
    if (likely && cgroups_id_of(tree, likely) == id)
        return mem_strdup(likely);
    struct strbuf path = {0};
    return cgroups_find_id(tree, id, &path) ? strbuf_take(&path) : NULL;
}

void labels_set_limit_cgroup_id(struct labels *labels, struct process *process,
                                enum limit_controller controller, uint32_t id)
{
    if (!id || !labels->limit_trees[controller].v1 || id == process->limit_cgroup_ids[controller])
        return;
    bool missing;
    struct map_entry *entry =
        cache_entry(&labels->cgroup_paths, hash_mix(controller + 1, id), &missing);
    if (missing)
        entry->pointer = find_limit_cgroup(labels, process->pid, controller, id);
    process->limit_cgroup_ids[controller] = id;
    task_set_label(&process->limit_cgroups[controller], entry->pointer);
}

const char *labels_limit_cgroup(const struct labels *labels, const struct task *task,
                                enum limit_controller controller)
{
    return labels->limit_trees[controller].v1 ? task->process->limit_cgroups[controller]
                                              : task->cgroup;
}

static bool name_may_be_cut(const struct process *process)
{
    return process->name[TASK_NAME_SIZE - 2] != '\0';
}

static bool holds_filter(const struct labels *labels, const char *words, size_t length)
{
    if (!labels->filter)
        return false;
    struct strbuf line = {0};
    strbuf_append(&line, words, length);
    cmdline_join(&line);
    bool holds = strcasestr(strbuf_text(&line), labels->filter);
    strbuf_free(&line);
    return holds;
}

/* `unread` bytes of the command follow those of `line`. */
static void cut_with_ellipsis(struct strbuf *line, size_t unread)
{
    size_t whole = line->length + unread;
    size_t kept =
        u64_min(u64_excess(line->length, unread ? COMMAND_BYTES_BEYOND : 0), COMMAND_BYTES_KEPT);
    if (kept == whole)
        return;
    for (int i = 0; i < 3 && kept && (line->bytes[kept] & 0xc0) == 0x80; i++) /* in a character */
        kept--;
    strbuf_set_length(line, kept);
    strbuf_printf(line, "...[%zu more bytes]", whole - kept);
}

/* `words` are the real, whole text, and each ends in a NUL. */
static void set_command(const struct labels *labels, struct process *process, const char *words,
                        size_t length)
{
    while (length && !words[length - 1]) /* a title that was rewritten is padded with them */
        length--;
    if (!length)
        return;
    process->matched_filter =
        holds_filter(labels, words, length) ? hash_text(0, labels->filter) : 0;
    struct strbuf line = {0};
    strbuf_append(&line, words, length);
    bool is_title = strchr(line.bytes, ' '); /* as a server writes over its first argument */
    cmdline_join(&line);
    size_t unread = 0;
    /* A line that equals what is shown already has no secret. */
    if (!labels->shows_secrets &&
        !(process->command && strcmp(process->command, line.bytes) == 0)) {
        unread = u64_excess(length, COMMAND_BYTES_KEPT + COMMAND_BYTES_BEYOND);
        strbuf_clear(&line);
        secrets_mask(&line, words, length - unread);
    }
    cut_with_ellipsis(&line, unread);
    bool repeated = !is_title && process->command && strcmp(process->command, line.bytes) == 0;
    process->command_repeats = repeated ? process->command_repeats + 1 : 0;
    task_set_label(&process->command, line.bytes);
    strbuf_free(&line);
}

void labels_inherit(struct labels *labels, struct task *creator, struct task *child,
                    uint64_t now_ns)
{
    struct process *process = child->process;
    labels_refresh_user(labels, creator->process, now_ns, INHERITED_AGE_NS);
    labels_refresh_cgroup(labels, creator, now_ns, INHERITED_AGE_NS);
    if (process->uid == TASK_UID_UNKNOWN)
        process->uid = creator->process->uid;
    if (!process->command && !process->exec_count && process != creator->process) {
        task_set_label(&process->command, creator->process->command);
        task_set_label(&process->long_name, creator->process->long_name);
        process->matched_filter = creator->process->matched_filter;
    }
    if (!child->cgroup) {
        task_set_label(&child->cgroup, creator->cgroup);
        task_set_label(&child->cpu_cgroup, creator->cpu_cgroup);
        child->cgroup_id = creator->cgroup_id;
    }
    for (enum limit_controller each = 0; each < CONTROLLER_COUNT; each++)
        if (!process->limit_cgroups[each] && !process->limit_cgroup_ids[each] &&
            process != creator->process)
            task_set_label(&process->limit_cgroups[each], creator->process->limit_cgroups[each]);
    if (!child->v1_cgroup)
        task_set_label(&child->v1_cgroup, creator->v1_cgroup);
}

/* An answer is of no use if the pid has since passed to another process or program. */
static uint64_t program_tag(const struct process *process)
{
    return hash_mix(process->id, process->exec_count);
}

static void ask_command(struct labels *labels, struct process *process, uint64_t now_ns)
{
    struct lookup_job job = {.kind = LOOKUP_COMMAND,
                             .id = (uint32_t)process->pid,
                             .tag = program_tag(process),
                             .urgent = !process->command_asked_ns,
                             .after_exec = process->exec_count > 0};
    memcpy(job.short_name, process->name, TASK_NAME_SIZE);
    lookups_add(labels->lookups, job);
    process->command_asked_ns = now_ns;
}

static void ask_user_name(struct labels *labels, uint32_t uid)
{
    bool missing;
    cache_entry(&labels->user_names, uid, &missing);
    if (missing && uid != TASK_UID_UNKNOWN)
        lookups_add(labels->lookups,
                    (struct lookup_job){.kind = LOOKUP_USER_NAME, .id = uid, .urgent = true});
}

/* A row of folded processes names their parent, which may have no row of its own. */
static void ask_parent_name(struct labels *labels, const struct process *process, uint64_t now_ns)
{
    if (!process->parent_name[TASK_NAME_SIZE - 2])
        return;
    const struct task *parent = registry_find(labels->registry, process->ppid);
    if (parent && !parent->process->exited && !parent->process->command_asked_ns)
        ask_command(labels, parent->process, now_ns);
}

static bool command_is_old(const struct process *process, uint64_t now_ns)
{
    bool settled = process->command_repeats >= REPEATS_OF_A_SETTLED_COMMAND;
    return process->command && u64_excess(now_ns, process->command_asked_ns) >
                                   (settled ? SETTLED_COMMAND_AGE_NS : COMMAND_AGE_NS);
}

/* Keeps the processes whose command lines are the oldest, in that order. */
static void keep_oldest(struct process *oldest[COMMANDS_RENEWED], struct process *process)
{
    const struct process *youngest = oldest[COMMANDS_RENEWED - 1];
    if (youngest && youngest->command_asked_ns <= process->command_asked_ns)
        return;
    size_t at = 0;
    for (; oldest[at] && oldest[at]->command_asked_ns <= process->command_asked_ns; at++)
        if (oldest[at] == process)
            return;
    memmove(oldest + at + 1, oldest + at, (COMMANDS_RENEWED - 1 - at) * sizeof *oldest);
    oldest[at] = process;
}

void labels_request(struct labels *labels, const task_list *tasks, uint64_t now_ns)
{
    struct process *oldest[COMMANDS_RENEWED] = {0};
    labels_collect(labels);
    VEC_FOREACH (task, tasks) {
        struct process *process = (*task)->process;
        if (process->uid == TASK_UID_UNKNOWN)
            labels_refresh_user(labels, process, now_ns, UINT64_MAX);
        if (!(*task)->cgroup_read_ns && (*task)->tid)
            labels_refresh_cgroup(labels, *task, now_ns, UINT64_MAX);
        ask_user_name(labels, process->uid);
        ask_parent_name(labels, process, now_ns);
        if (process->exited || !(labels->commands || name_may_be_cut(process)))
            continue;
        if (!process->command_asked_ns)
            ask_command(labels, process, now_ns);
        else if (labels->commands && command_is_old(process, now_ns))
            keep_oldest(oldest, process);
    }
    for (size_t i = 0; i < COMMANDS_RENEWED && oldest[i]; i++)
        ask_command(labels, oldest[i], now_ns);
    lookups_dispatch(labels->lookups);
}

void labels_collect(struct labels *labels)
{
    for (struct lookup_job job; lookups_take(labels->lookups, &job);
         free(job.text), free(job.whole_name)) {
        if (job.kind == LOOKUP_USER_NAME) {
            struct map_entry *entry = map_insert(&labels->user_names, job.id, NULL);
            free(entry->pointer);
            entry->pointer = job.text;
            job.text = NULL;
            continue;
        }
        const struct task *leader = registry_find(labels->registry, (pid_t)job.id);
        if (!leader || job.tag != program_tag(leader->process))
            continue;
        if (job.whole_name || job.length)
            task_set_label(&leader->process->long_name, job.whole_name);
        set_command(labels, leader->process, job.text, job.length);
        if (job.after_exec && !leader->process->command && !leader->ended_ns)
            leader->process->command_asked_ns = 0; /* its exec was still under way */
    }
}

struct task_info labels_describe(const struct labels *labels, const struct task *task)
{
    const struct process *process = task->process;
    struct task_info info = {
        .id = task->id,
        .process_id = process->id,
        .pid = process->pid,
        .tid = task->tid,
        .ppid = process->ppid,
        .uid = process->uid,
        .thread_count = process->thread_count,
        .born_ns = task->born_ns,
        .ended_ns = task->ended_ns,
        .process_exited = process->exited,
        .user = map_pointer(&labels->user_names, process->uid),
        .cgroup = labels_cgroup_of(labels, task),
        .full_name = process_long_name(process),
        .command = labels->commands ? process->command : NULL,
        .matched_filter = labels->commands ? process->matched_filter : 0,
    };
    const struct task *parent = registry_find(labels->registry, process->ppid);
    bool has_parent = parent && !parent->process->exited;
    info.full_parent_name = has_parent ? process_long_name(parent->process) : NULL;
    memcpy(info.name, task->name, TASK_NAME_SIZE);
    memcpy(info.process_name, process->name, TASK_NAME_SIZE);
    memcpy(info.parent_name, has_parent ? parent->process->name : process->parent_name,
           TASK_NAME_SIZE);
    VEC_FOREACH (pid, &labels->ours)
        info.ours |= *pid == process->pid;
    return info;
}
