#include "collect/follower.h"

#include <errno.h>
#include <unistd.h>

enum {
    FIXED_DESCRIPTORS = 12,
    /* Beyond this, the tasks of a whole machine are adopted as they turn out to be active. */
    EAGER_DESCRIPTORS = 4096,
    ATTACH_ROUNDS = 8,
    FORK_WAIT_STEPS = 20,
    FORK_WAIT_STEP_US = 500,
};

static size_t descriptors_per_task(const struct collection *collection, size_t counter_count,
                                   bool profile)
{
    /* A row and a total for each counter; a tracker, and two samplers during a toggle. */
    return 2 * (counter_count + 1) +
           cpulist_count(&collection->topology.online) * (profile ? 3 : 1);
}

static size_t fixed_descriptors(const struct collection *collection)
{
    return FIXED_DESCRIPTORS + CHANNEL_COUNT * cpulist_count(&collection->topology.online);
}

size_t follower_capacity(const struct collection *collection, size_t counter_count, bool profile)
{
    return u64_excess((uint64_t)collection->port.descriptor_limit, fixed_descriptors(collection)) /
           descriptors_per_task(collection, counter_count, profile);
}

void follower_inherit(struct follower *follower, struct task *task)
{
    if (task->followed)
        return;
    task->followed = true;
    task->adopted = false;
    vec_push(&follower->collection->followed, task_retain(task));
    follower->changed = true;
}

static int adopt(struct follower *follower, struct task *task)
{
    if (follower->collection->followed.count >= follower->capacity)
        return -EMFILE;
    int status = tap_add_root(&follower->tracker, task);
    task->refused = perf_is_denial(status);
    if (status == 0) {
        follower_inherit(follower, task);
        task->adopted = true;
    }
    return status;
}

bool follower_adopt(struct follower *follower, struct task *task)
{
    return !task->followed && !task->refused && !task->ended_ns && adopt(follower, task) == 0;
}

static int compare_ids(const void *a, const void *b)
{
    uint64_t first = (*(struct task *const *)a)->id, second = (*(struct task *const *)b)->id;
    return (first > second) - (first < second);
}

/* In the order in which they were met, which puts a leader before its threads. */
static task_list unfollowed_in_scope(const struct follower *follower)
{
    struct collection *collection = follower->collection;
    uint64_t now_ns = collection_now_ns(collection);
    task_list found = {0};
    scope_add_threads(&collection->scope, now_ns);
    MAP_FOREACH (entry, &collection->registry.tasks) {
        struct task *task = entry->pointer;
        if (!task->followed && !task->ended_ns && scope_contains(&collection->scope, task, now_ns))
            vec_push(&found, task_retain(task));
    }
    vec_sort(&found, compare_ids);
    return found;
}

/* /proc shows a thread just before its fork is reported, and it first runs just after. */
static void await_fork_records(struct collection *collection, const task_list *tasks)
{
    int steps = 0;
    VEC_FOREACH (task, tasks) {
        uint64_t cpu_ns = 0;
        while (steps < FORK_WAIT_STEPS &&
               procfs_read_thread_cpu(&collection->procfs, (*task)->process->pid, (*task)->tid,
                                      &cpu_ns) &&
               !cpu_ns) {
            usleep(FORK_WAIT_STEP_US);
            steps++;
        }
    }
    stream_drain(&collection->stream);
}

static void note_shortage(const struct follower *follower, size_t thread_count)
{
    struct collection *collection = follower->collection;
    size_t needed = fixed_descriptors(collection) + thread_count * follower->descriptors_per_task;
    notes_set(&collection->notes, NOTE_DESCRIPTORS,
              "out of descriptors: %zu of %zu threads watched by perf at first, the rest through "
              "/proc; all of them need ulimit -n %zu",
              collection->followed.count, thread_count, needed + needed / 7 + FIXED_DESCRIPTORS);
}

static bool explain_task(const struct collection *collection, const struct task *task, int status,
                         struct error *error)
{
    if (status == -EINVAL && !collection->scope.target->follow_children)
        return error_fail(error, "--no-inherit needs Linux 5.13 for per-task counters; leave it "
                                 "out, or run as root");
    struct strbuf why = {0};
    refusal_explain_task(collection->port.os, -status, task->process->pid, &why);
    error_fail(error, "%s", strbuf_text(&why));
    strbuf_free(&why);
    return false;
}

/* A thread whose creator had no events yet is in no record, so list until none turns up. */
static bool attach_named(struct follower *follower, struct error *error)
{
    struct collection *collection = follower->collection;
    bool permitted = true, complete = false;
    for (int round = 0; round < ATTACH_ROUNDS && permitted && !complete; round++) {
        task_list tasks = unfollowed_in_scope(follower);
        size_t thread_count = collection->followed.count + tasks.count;
        bool too_many = thread_count > follower->capacity;
        if (round)
            await_fork_records(collection, &tasks);
        VEC_FOREACH (task, &tasks) {
            /* Keep room for the threads that turn out to be active. */
            if ((*task)->followed ||
                (too_many && collection->followed.count > follower->capacity / 2))
                continue;
            int status = adopt(follower, *task);
            too_many |= status == -EMFILE;
            if (status < 0 && status != -ESRCH && status != -EMFILE) {
                permitted = explain_task(collection, *task, status, error);
                break;
            }
        }
        if (too_many)
            note_shortage(follower, thread_count);
        collection->unfollowed_threads = too_many;
        complete = too_many || !tasks.count;
        task_list_free(&tasks);
    }
    return permitted;
}

static void attach_own_tasks(struct follower *follower)
{
    struct collection *collection = follower->collection;
    size_t limit =
        u64_min(follower->capacity / 2, EAGER_DESCRIPTORS / follower->descriptors_per_task);
    uid_t own_uid = geteuid();
    task_list tasks = unfollowed_in_scope(follower);
    VEC_FOREACH (task, &tasks) {
        if (collection->followed.count >= limit)
            break;
        identity_refresh_user(&collection->identity, (*task)->process, 1, UINT64_MAX);
        if (own_uid == 0 || (*task)->process->uid == own_uid)
            follower_adopt(follower, *task);
    }
    task_list_free(&tasks);
    collection->unfollowed_threads = true;
}

static struct tap new_tracker(struct collection *collection, bool mappings)
{
    struct tap tracker = {.collection = collection,
                          .channel = CHANNEL_TASKS,
                          .attr = perf_software_attr(PERF_COUNT_SW_DUMMY),
                          .enabled = true};
    tracker.attr.exclude_kernel = collection->kind != SOURCE_CPU;
    tracker.attr.task = 1;
    tracker.attr.comm = 1;
    tracker.attr.comm_exec = 1;
    tracker.attr.mmap = mappings;
    tracker.attr.mmap2 = mappings;
    return tracker;
}

bool follower_open(struct follower *follower, struct collection *collection, size_t counter_count,
                   bool profile, struct error *error)
{
    *follower = (struct follower){
        .collection = collection,
        .tracker = new_tracker(collection, profile),
        .descriptors_per_task = descriptors_per_task(collection, counter_count, profile),
        .capacity = follower_capacity(collection, counter_count, profile),
    };
    bool cpu_wide = collection->kind == SOURCE_CPU;
    int status = tap_open(&follower->tracker, &collection->topology.online);
    /* If the task is another user's, a lower paranoid level would not help. */
    if (perf_is_denial(status) && !cpu_wide && collection->scope.named.count)
        return explain_task(collection, collection->scope.named.items[0], status, error);
    if (status < 0)
        return collection_explain(collection, status, cpu_wide ? ACCESS_CPU_WIDE : ACCESS_OWN_TASKS,
                                  error);
    if (cpu_wide)
        return true;
    if (scope_is_named(&collection->scope))
        return attach_named(follower, error);
    attach_own_tasks(follower);
    return true;
}

void follower_close(struct follower *follower)
{
    tap_close(&follower->tracker);
    task_list_free(&follower->departed);
    task_list_free(&follower->detached);
}

int follower_reopen(struct follower *follower, bool mappings)
{
    struct collection *collection = follower->collection;
    struct tap tracker = new_tracker(collection, mappings);
    int status = tap_open(&tracker, &collection->topology.online);
    if (status == 0) {
        tap_close(&follower->tracker);
        follower->tracker = tracker;
    }
    return status;
}

void follower_note_exit(struct follower *follower, struct task *task)
{
    if (!task->followed)
        return;
    follower->changed = true;
    if (task_is_leader(task))
        vec_push(&follower->departed, task_retain(task));
}

void follower_prune(struct follower *follower)
{
    task_list *followed = &follower->collection->followed;
    for (size_t i = followed->count; i-- > 0;) {
        struct task *task = followed->items[i];
        if (!task->ended_ns)
            continue;
        task->followed = false;
        task_release(task);
        vec_remove_unordered(followed, i);
    }
    follower->changed = false;
}

void follower_find_survivors(struct follower *follower, task_list *survivors)
{
    struct collection *collection = follower->collection;
    VEC_FOREACH (task, &follower->departed)
        if (!(*task)->followed &&
            registry_confirm_alive(&collection->registry, *task, collection_now_ns(collection)))
            vec_push(survivors, task_retain(*task));
    task_list_free(&follower->departed);
}

void follower_note_detached(struct follower *follower, struct task *task)
{
    vec_push(&follower->detached, task_retain(task));
    notes_set(&follower->collection->notes, NOTE_DETACHED,
              "pid %d ran a setuid or unreadable program, which detaches perf's counters; run as "
              "root, or use --source proc",
              task->tid);
}

bool follower_has_detached(struct follower *follower)
{
    struct collection *collection = follower->collection;
    bool had_any = follower->detached.count > 0;
    uint64_t now_ns = collection_now_ns(collection);
    for (size_t i = follower->detached.count; i-- > 0;) {
        struct task *task = follower->detached.items[i];
        if (registry_confirm_alive(&collection->registry, task, now_ns))
            continue;
        registry_end(&collection->registry, task, now_ns);
        task_release(task);
        vec_remove_unordered(&follower->detached, i);
    }
    return had_any;
}

void follower_recover(struct follower *follower)
{
    follower->changed = true;
    if (follower->collection->unfollowed_threads)
        return;
    task_list missed = unfollowed_in_scope(follower);
    VEC_FOREACH (task, &missed)
        if (!(*task)->refused)
            follower_inherit(follower, *task);
    task_list_free(&missed);
}
