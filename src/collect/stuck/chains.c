#include "collect/stuck/chains.h"

#define MOST_HOPS 16
/* Of a process that owns a wait, where any of its threads could end it. */
#define MOST_THREADS_LISTED 32
/* An event loop goes back to sleep as its server takes up the request, or later. */
#define REQUEST_SKEW_NS ((int64_t)(100 * NS_PER_MS))

static bool sleeper_is_stopped(const struct sleeper *sleeper)
{
    return sleeper->seen.state == 'T' || sleeper->seen.state == 't' ||
           (sleeper->owner && sleeper->owner->stopped);
}

bool sleeper_is_blocked(const struct census *census, const struct sleeper *sleeper)
{
    for (int hop = 0; hop < MOST_HOPS && sleeper->owner; hop++) {
        const struct owner *owner = sleeper->owner;
        const struct sleeper *server = owner->by_server ? census_find(census, owner->tid) : NULL;
        if (owner->by_server && owner->socket && owner->socket == sleeper->seen.quiet_socket)
            return false;
        if (owner->by_server && owner->event_loop &&
            (!server || !sleeper_is_asleep(server) ||
             (int64_t)(server->seen.since_ns - sleeper->seen.since_ns) > REQUEST_SKEW_NS))
            return false;
        if (owner->blocking != BLOCKED_IF_OWNER_IS || !server)
            return owner->blocking == BLOCKED;
        sleeper = server;
    }
    return false;
}

bool sleeper_still_awaits_reply(const struct census *census, const struct sleeper *sleeper)
{
    const struct request *request = &sleeper->request;
    return request->server && request->last_round == (uint32_t)census->round &&
           request->first_round != request->last_round && sleeper_is_blocked(census, sleeper);
}

static bool has_labels_of_target(struct context *context, const struct sighting *seen)
{
    uint64_t now_ns = context_now_ns(context);
    pid_t tid = context->scope.splits_processes ? seen->tid : seen->pid;
    return scope_contains(&context->scope, registry_get(&context->registry, seen->pid, tid, now_ns),
                          now_ns);
}

bool sleeper_is_in_scope(struct context *context, struct sleeper *sleeper)
{
    const struct sighting *seen = &sleeper->seen;
    const struct target *target = context->scope.target;
    if (target_names_cpus(target) && !cpulist_has(&target->cpus, seen->cpu))
        return false;
    if (scope_is_machine(&context->scope))
        return true;
    if (scope_is_named(&context->scope)) {
        const struct task *leader = registry_find(&context->registry, seen->pid);
        const struct task *task = registry_find(&context->registry, seen->tid);
        return (leader && leader->process->chosen) || (task && task->chosen);
    }
    if (!sleeper->knows_scope)
        sleeper->in_scope = has_labels_of_target(context, seen);
    sleeper->knows_scope = true;
    return sleeper->in_scope;
}

static void list(struct chains *chains, struct sleeper *sleeper)
{
    if (!sleeper || chains_have(chains, sleeper))
        return;
    sleeper->listed_mark = chains->mark;
    vec_push(&chains->listed, sleeper->seen.tid);
}

static void list_task(struct chains *chains, struct context *context, struct proc_census *reader,
                      struct task_id id)
{
    if (!context->census.reported)
        proc_census_read(reader, context, id);
    list(chains, census_find(&context->census, id.tid));
}

static void list_owner(struct chains *chains, struct context *context, struct proc_census *reader,
                       struct task_id owner, struct map *processes)
{
    bool is_new = false;
    list_task(chains, context, reader,
              (struct task_id){owner.pid, owner.tid ? owner.tid : owner.pid});
    if (!owner.tid)
        map_insert(processes, (uint64_t)owner.pid, &is_new);
    if (!is_new)
        return;
    struct proc_stat stat;
    pid_list tids = {0};
    if (procfs_read_stat(&context->procfs, owner.pid, owner.pid, &stat) &&
        stat.thread_count <= MOST_THREADS_LISTED)
        procfs_list_threads(&context->procfs, owner.pid, &tids);
    VEC_FOREACH (tid, &tids)
        list_task(chains, context, reader, (struct task_id){owner.pid, *tid});
    vec_free(&tids);
}

static bool is_stuck(const struct census *census, const struct sleeper *sleeper)
{
    return sleeper->seen.state == 'D' || sleeper_is_stopped(sleeper) ||
           sleeper_is_blocked(census, sleeper);
}

static bool is_idle(const struct sleeper *sleeper)
{
    return (sleeper->depth != LOOK_NONE || sleeper->seen.kernel_thread) &&
           sleeper->seen.state != 'D' && !sleeper_is_stopped(sleeper) &&
           (!sleeper->owner || sleeper->owner->blocking == NOT_BLOCKED);
}

void chains_begin(struct chains *chains, struct context *context, bool keeps_idle)
{
    chains->open.count = 0;
    MAP_FOREACH (entry, &context->census.by_tid) {
        struct sleeper *sleeper = entry->pointer;
        if (sleeper_is_asleep(sleeper) && (keeps_idle || !is_idle(sleeper)) &&
            sleeper_is_in_scope(context, sleeper))
            vec_push(&chains->open, sleeper->seen.tid);
    }
}

void chains_free(struct chains *chains)
{
    vec_free(&chains->open);
    vec_free(&chains->listed);
}

void chains_follow(struct chains *chains, struct context *context, struct proc_census *reader)
{
    struct census *census = &context->census;
    bool follows_all = scope_is_named(&context->scope) || context->run->list_idle;
    struct map processes = {0};
    chains->listed.count = 0;
    chains->mark++;
    VEC_FOREACH (tid, &chains->open) {
        struct sleeper *sleeper = census_find(census, *tid);
        if (sleeper &&
            (is_stuck(census, sleeper) || (follows_all && sleeper->owner && sleeper->owner->pid)))
            list(chains, sleeper);
    }
    for (size_t i = 0; i < chains->listed.count; i++) {
        const struct sleeper *sleeper = census_find(census, chains->listed.items[i]);
        const struct owner *owner = sleeper ? sleeper->owner : NULL;
        if (owner && owner->pid)
            list_owner(chains, context, reader, (struct task_id){owner->pid, owner->tid},
                       &processes);
    }
    map_free(&processes);
}
