#include "collect/perf/following.h"

#include <errno.h>
#include <unistd.h>

#include "collect/perf/following_cost.h"
#include "task/thread_walk.h"

/* A task that switches in bursts would otherwise be adopted in each pause. */
#define SPARED_NS (30 * NS_PER_S)

enum {
    FIXED_DESCRIPTORS = 12,
    /* Beyond this, tasks are adopted only as they turn out to be busy. */
    EAGER_DESCRIPTORS = 4096,
    BUSY_SHARE = 100, /* one part in this many of a CPU */
    ADOPTIONS_PER_INTERVAL = 64,
    REFUSALS_KEPT = 4096,
    ATTACH_ROUNDS = 8,
    FORK_WAIT_STEPS = 20,
    FORK_WAIT_STEP_US = 500,
};

static size_t descriptors_per_task(const struct context *context,
                                   const struct collector_config *config)
{
    /* A row and a total for each counter; a tracker, and two samplers during a toggle. */
    return 2 * (config->events->count + 1) +
           cpulist_count(&context->run->topology.online) * (config->sampling ? 3 : 1);
}

static size_t fixed_descriptors(const struct context *context)
{
    return FIXED_DESCRIPTORS + CHANNEL_COUNT * cpulist_count(&context->run->topology.online);
}

static size_t free_descriptors(const struct context *context)
{
    return u64_excess((uint64_t)context->port.descriptor_limit, fixed_descriptors(context));
}

bool following_is_cheap(const struct context *context, const struct collector_config *config,
                        size_t thread_count)
{
    return thread_count * descriptors_per_task(context, config) <=
           u64_min(free_descriptors(context), 2 * (size_t)EAGER_DESCRIPTORS);
}

void following_init(struct following *following, struct tracking *tracking,
                    struct record_event *records, const struct collector_config *config)
{
    struct context *context = records->context;
    *following = (struct following){.context = context,
                                    .tracking = tracking,
                                    .records = records,
                                    .descriptors_per_task = descriptors_per_task(context, config)};
    following->capacity = free_descriptors(context) / following->descriptors_per_task;
}

void following_free(struct following *following)
{
    map_free(&following->refused);
    map_free(&following->spared);
    task_list_free(&following->departed);
    task_list_free(&following->detached);
}

void following_inherit(struct following *following, struct task *task, const struct task *giver)
{
    following->changed = true;
    if (task->followed)
        return;
    uint64_t family = context_family_of(following->context, giver);
    map_insert(&following->tracking->families, task->id, NULL)->number = family;
    task->followed = true;
    vec_push(&following->tracking->followed, task_retain(task));
}

static int adopt(struct following *following, struct task *task)
{
    if (following->tracking->followed.count >= following->capacity)
        return -EMFILE;
    int status = record_event_add_root(following->records, task);
    if (perf_is_denial(status)) {
        if (following->refused.count >= REFUSALS_KEPT)
            map_clear(&following->refused);
        map_insert(&following->refused, task->id, NULL);
    } else if (status == 0) {
        following_inherit(following, task, task);
        SOURCES_CALL(following->context, on_adopted, task);
    }
    return status;
}

static bool is_adoptable(const struct following *following, const struct task *task)
{
    return task->tid && !task->followed && !task->ended_ns &&
           !map_find(&following->refused, task->id);
}

static bool is_own(const struct task *task)
{
    return geteuid() == 0 || task->process->uid == geteuid();
}

static size_t eager_limit(const struct following *following)
{
    return u64_min(following->capacity / 2, EAGER_DESCRIPTORS / following->descriptors_per_task);
}

static int compare_ids(const void *a, const void *b)
{
    uint64_t first = (*(struct task *const *)a)->id, second = (*(struct task *const *)b)->id;
    return ORDER(first, second);
}

/* In the order in which they were met, which puts a leader before its threads. */
static task_list unfollowed_in_scope(const struct following *following)
{
    struct context *context = following->context;
    uint64_t now_ns = context_now_ns(context);
    task_list found = {0};
    struct thread_walk walk = {0};
    thread_walk_begin(&walk, &context->scope);
    while (thread_walk_step(&walk, &context->scope, now_ns))
        continue;
    MAP_FOREACH (entry, &context->registry.tasks) {
        struct task *task = entry->pointer;
        if (!task->followed && !task->ended_ns && scope_contains(&context->scope, task, now_ns))
            vec_push(&found, task_retain(task));
    }
    vec_sort(&found, compare_ids);
    return found;
}

/* /proc shows a thread just before its fork is reported, and it first runs just after. */
static void await_fork_records(struct context *context, const task_list *tasks)
{
    int steps = 0;
    VEC_FOREACH (task, tasks) {
        struct proc_schedstat schedstat;
        while (steps < FORK_WAIT_STEPS &&
               procfs_read_schedstat(&context->procfs, (*task)->process->pid, (*task)->tid,
                                     &schedstat) &&
               !schedstat.cpu_ns) {
            usleep(FORK_WAIT_STEP_US);
            steps++;
        }
    }
    stream_drain(&context->stream);
}

static void note_shortage(const struct following *following, size_t thread_count)
{
    struct context *context = following->context;
    size_t needed = fixed_descriptors(context) + thread_count * following->descriptors_per_task;
    notes_set(&context->notes, NOTE_DESCRIPTORS,
              "out of descriptors: %zu of %zu threads watched by perf at first, the rest through "
              "/proc; all of them need ulimit -n %zu",
              following->tracking->followed.count, thread_count,
              needed + needed / 7 + FIXED_DESCRIPTORS);
}

bool following_explain(const struct context *context, const struct task *task, int status,
                       struct error *error)
{
    if (status == -EINVAL && !context->scope.target->follow_children)
        return error_fail(error, "--no-inherit needs Linux 5.13 for per-task counters; leave it "
                                 "out, or run as root");
    struct strbuf why = {0};
    refusal_explain_task(context->port.os, -status, task->process->pid, &why);
    error_fail(error, "%s", strbuf_text(&why));
    strbuf_free(&why);
    return false;
}

/* A thread whose creator had no events yet is in no record, so list until none turns up. */
static bool attach_named(struct following *following, struct error *error)
{
    struct context *context = following->context;
    bool permitted = true, complete = false;
    following->tracking->reach = TRACKING_TARGET;
    for (int round = 0; round < ATTACH_ROUNDS && permitted && !complete; round++) {
        if (round)
            scope_catch_up(&context->scope, context_now_ns(context));
        task_list tasks = unfollowed_in_scope(following);
        size_t thread_count = following->tracking->followed.count + tasks.count;
        bool too_many = thread_count > following->capacity;
        if (round)
            await_fork_records(context, &tasks);
        VEC_FOREACH (task, &tasks) {
            /* Keep room for the threads that turn out to be active. */
            if ((*task)->followed ||
                (too_many && following->tracking->followed.count > following->capacity / 2))
                continue;
            int status = adopt(following, *task);
            too_many |= status == -EMFILE;
            if (status < 0 && status != -ESRCH && status != -EMFILE) {
                permitted = following_explain(context, *task, status, error);
                break;
            }
        }
        if (too_many)
            note_shortage(following, thread_count);
        following->tracking->reach = too_many ? TRACKING_SOME : TRACKING_TARGET;
        complete = too_many || !tasks.count;
        task_list_free(&tasks);
    }
    return permitted;
}

static void note_unfollowed(struct context *context, size_t count)
{
    if (!count)
        notes_clear(&context->notes, NOTE_UNFOLLOWED);
    else
        notes_set(&context->notes, NOTE_UNFOLLOWED,
                  "tasks that switch very often have no profile and no counters, which would slow "
                  "them; choose one with -p, or use --exact");
}

static void attach_own_tasks(struct following *following)
{
    struct context *context = following->context;
    task_list tasks = unfollowed_in_scope(following);
    size_t left_out = 0;
    VEC_FOREACH (task, &tasks) {
        if (following->tracking->followed.count >= eager_limit(following))
            break;
        labels_refresh_user(&context->labels, (*task)->process, 1, UINT64_MAX);
        if (!is_own(*task))
            continue;
        if (following_cost_rules_out(context, *task))
            left_out++;
        else
            adopt(following, *task);
    }
    note_unfollowed(context, left_out);
    task_list_free(&tasks);
}

bool following_attach(struct following *following, struct error *error)
{
    if (scope_is_named(&following->context->scope))
        return attach_named(following, error);
    attach_own_tasks(following);
    return true;
}

void following_note_exit(struct following *following, struct task *task)
{
    if (!task->followed)
        return;
    following->changed = true;
    if (task_is_leader(task))
        vec_push(&following->departed, task_retain(task));
}

void following_announce(struct following *following)
{
    task_list *followed = &following->tracking->followed;
    if (!following->changed)
        return;
    following->changed = false;
    SOURCES_CALL(following->context, on_followed_change);
    for (size_t i = followed->count; i-- > 0;) {
        struct task *task = followed->items[i];
        if (!task->ended_ns)
            continue;
        task->followed = false;
        map_remove(&following->tracking->families, task->id);
        task_release(task);
        vec_remove_unordered(followed, i);
    }
}

static bool is_spared(const struct following *following, const struct task *task, uint64_t now_ns)
{
    const struct map_entry *spared = map_find(&following->spared, task->id);
    return spared && now_ns < spared->number;
}

/*
 * An inherited event can be taken from a task only by closing the root's, which takes it from the
 * whole family. The others are then adopted one by one.
 */
static void drop_family(struct following *following, uint64_t id, uint64_t now_ns)
{
    struct context *context = following->context;
    task_list *followed = &following->tracking->followed, family = {0};
    context_drain(context);
    record_event_drop_family(following->records, id);
    SOURCES_CALL(context, on_family_dropped, id);
    context_drain(context); /* a child that was born just now has lost its events too */
    for (size_t i = followed->count; i-- > 0;) {
        struct task *task = followed->items[i];
        if (context_family_of(context, task) != id)
            continue;
        task->followed = false;
        map_remove(&following->tracking->families, task->id);
        vec_push(&family, task);
        vec_remove_unordered(followed, i);
    }
    vec_sort(&family, compare_ids);
    VEC_FOREACH (task, &family)
        if (is_spared(following, *task, now_ns) || followed->count >= eager_limit(following) ||
            adopt(following, *task) < 0)
            SOURCES_CALL(context, on_unfollowed, *task);
    task_list_free(&family);
}

/* Returns what the tasks that stay have cost. */
static struct following_cost spare_costliest(struct following *following,
                                             const struct interval *interval)
{
    task_list too_costly = {0};
    struct following_cost cost =
        following_cost_review(following->context->run->budget, interval, &too_costly);
    if (following->spared.count >= REFUSALS_KEPT)
        map_clear(&following->spared);
    VEC_FOREACH (task, &too_costly)
        map_insert(&following->spared, (*task)->id, NULL)->number = interval->end_ns + SPARED_NS;
    VEC_FOREACH (task, &too_costly)
        if ((*task)->followed)
            drop_family(following, context_family_of(following->context, *task), interval->end_ns);
    task_list_free(&too_costly);
    return cost;
}

struct candidate {
    struct task *task;
    size_t row;
    uint64_t cpu_ns;
};

static int compare_busiest_first(const void *a, const void *b)
{
    return ORDER(((const struct candidate *)b)->cpu_ns, ((const struct candidate *)a)->cpu_ns);
}

void following_review(struct following *following, const struct interval *interval)
{
    struct context *context = following->context;
    bool named = scope_is_named(&context->scope);
    uint64_t least_ns = named || following->tracking->followed.count < eager_limit(following)
                            ? 1
                            : interval_elapsed_ns(interval) / BUSY_SHARE;
    VEC(struct candidate) candidates = {0};
    context_drain(context); /* one that has inherited our events must not get them again */
    bool limited = following_cost_is_limited(context);
    struct following_cost cost =
        limited ? spare_costliest(following, interval) : (struct following_cost){0};
    for (size_t i = 0; i < interval->tasks.count; i++) {
        struct candidate candidate = {interval->tasks.items[i], i,
                                      interval_row_counts(interval, i)[SLOT_CPU].value};
        if (candidate.cpu_ns >= least_ns && (named || is_own(candidate.task)) &&
            is_adoptable(following, candidate.task))
            vec_push(&candidates, candidate);
    }
    vec_sort(&candidates, compare_busiest_first);
    size_t tried = 0, left_out = 0;
    VEC_FOREACH (candidate, &candidates) {
        if (limited && (is_spared(following, candidate->task, interval->end_ns) ||
                        !following_cost_admit(&cost, interval, candidate->row))) {
            left_out++;
        } else if (tried++ < ADOPTIONS_PER_INTERVAL && adopt(following, candidate->task) == 0 &&
                   context->tracking->mappings &&
                   map_find(&following->spared, candidate->task->id)) {
            symbols_note_loss(context->symbols); /* of what it mapped while it was let go */
        }
    }
    note_unfollowed(context, left_out);
    vec_free(&candidates);
    following_announce(following);
}

static void note_detached(struct following *following, struct task *task)
{
    vec_push(&following->detached, task_retain(task));
    notes_set(&following->context->notes, NOTE_DETACHED,
              "pid %d ran a setuid or unreadable program, which detaches perf's counters; run as "
              "root, or use --source proc",
              task->tid);
}

bool following_recover_detached(struct following *following)
{
    struct context *context = following->context;
    uint64_t now_ns = context_now_ns(context);
    bool missed = following->detached.count > 0;
    for (size_t i = following->detached.count; i-- > 0;) {
        struct task *task = following->detached.items[i];
        if (registry_confirm_alive(&context->registry, task, now_ns))
            continue;
        registry_end(&context->registry, task, now_ns);
        task_release(task);
        vec_remove_unordered(&following->detached, i);
    }
    VEC_FOREACH (task, &following->departed) {
        if ((*task)->followed || !registry_confirm_alive(&context->registry, *task, now_ns))
            continue;
        missed = true;
        if (adopt(following, *task) < 0 && following->tracking->reach == TRACKING_TARGET)
            note_detached(following, *task);
    }
    task_list_free(&following->departed);
    following_announce(following);
    return missed;
}

void following_recover_births(struct following *following)
{
    following->changed = true;
    if (following->tracking->reach != TRACKING_TARGET)
        return;
    task_list missed = unfollowed_in_scope(following);
    VEC_FOREACH (task, &missed)
        if (is_adoptable(following, *task))
            following_inherit(following, *task, *task);
    task_list_free(&missed);
}
