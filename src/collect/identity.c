#include "collect/identity.h"

#include <pwd.h>
#include <string.h>

#include "base/mem.h"

#define CACHE_LIMIT 4096
/* How old a user or cgroup may be where it only labels a row. */
#define LABEL_AGE_NS (10 * NS_PER_S)

void identity_init(struct identity *identity, struct procfs *procfs)
{
    *identity = (struct identity){.procfs = procfs};
    cgroups_init(&identity->cgroups, procfs->os);
}

static void empty_cache(struct map *cache)
{
    MAP_FOREACH (entry, cache)
        free(entry->pointer);
    map_free(cache);
}

void identity_free(struct identity *identity)
{
    empty_cache(&identity->cgroup_paths);
    empty_cache(&identity->user_names);
    cgroups_free(&identity->cgroups);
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

void identity_refresh_user(struct identity *identity, struct process *process, uint64_t now_ns,
                           uint64_t max_age_ns)
{
    struct proc_status status;
    if (process->exited || !is_due(&process->uid_read_ns, now_ns, max_age_ns))
        return;
    bool unchanged = process->uid != TASK_UID_UNKNOWN &&
                     procfs_is_owned_by(identity->procfs, process->pid, process->uid);
    if (!unchanged && procfs_read_status(identity->procfs, process->pid, &status))
        process->uid = status.uid;
}

void identity_refresh_cgroup(struct identity *identity, struct task *task, uint64_t now_ns,
                             uint64_t max_age_ns)
{
    if (task->ended_ns || (task->cgroup && task->cgroup_id) ||
        !is_due(&task->cgroup_read_ns, now_ns, max_age_ns))
        return;
    const char *path = procfs_read_cgroup(identity->procfs, task->process->pid, task->tid);
    if (path)
        task_set_cgroup(task, path);
}

static char *find_cgroup(struct identity *identity, const struct task *task, uint64_t id)
{
    if (id == cgroups_id_of(&identity->cgroups, "/"))
        return mem_strdup("/");
    const char *likely = procfs_read_cgroup(identity->procfs, task->process->pid, task->tid);
    if (likely && cgroups_id_of(&identity->cgroups, likely) == id)
        return mem_strdup(likely);
    struct strbuf path = {0};
    return cgroups_find_id(&identity->cgroups, id, &path) ? strbuf_take(&path) : NULL;
}

void identity_set_cgroup_id(struct identity *identity, struct task *task, uint64_t id)
{
    if (id == task->cgroup_id || !identity->cgroups.named_by_samples)
        return;
    bool missing;
    struct map_entry *entry = cache_entry(&identity->cgroup_paths, id, &missing);
    if (missing)
        entry->pointer = find_cgroup(identity, task, id);
    task->cgroup_id = id;
    task->cgroup_read_ns = 0;
    task_set_cgroup(task, entry->pointer);
}

void identity_inherit(struct identity *identity, struct task *creator, struct task *child,
                      uint64_t now_ns)
{
    identity_refresh_user(identity, creator->process, now_ns, LABEL_AGE_NS);
    identity_refresh_cgroup(identity, creator, now_ns, LABEL_AGE_NS);
    if (child->process->uid == TASK_UID_UNKNOWN)
        child->process->uid = creator->process->uid;
    if (!child->cgroup) {
        task_set_cgroup(child, creator->cgroup);
        child->cgroup_id = creator->cgroup_id;
    }
}

static const char *user_name(struct identity *identity, uint32_t uid)
{
    if (uid == TASK_UID_UNKNOWN)
        return NULL;
    bool missing;
    struct map_entry *entry = cache_entry(&identity->user_names, uid, &missing);
    if (missing) {
        struct passwd account, *found = NULL;
        char text[4096];
        if (getpwuid_r(uid, &account, text, sizeof text, &found) == 0 && found)
            entry->pointer = mem_strdup(found->pw_name);
    }
    return entry->pointer;
}

struct task_info identity_describe(struct identity *identity, struct task *task, uint64_t now_ns)
{
    struct process *process = task->process;
    identity_refresh_user(identity, process, now_ns, LABEL_AGE_NS);
    identity_refresh_cgroup(identity, task, now_ns, LABEL_AGE_NS);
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
        .user = user_name(identity, process->uid),
        .cgroup = task->cgroup,
    };
    memcpy(info.name, task->name, TASK_NAME_SIZE);
    memcpy(info.process_name, process->name, TASK_NAME_SIZE);
    memcpy(info.parent_name, process->parent_name, TASK_NAME_SIZE);
    return info;
}
