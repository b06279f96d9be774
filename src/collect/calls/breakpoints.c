#include "collect/calls/breakpoints.h"

#include <errno.h>

#include "base/mem.h"

enum {
    MOST_ROUNDS = 4,
    FIRST_KERNEL_WITHOUT_SWAPS = 612,
};

static struct thread_event *thread_of(struct breakpoints *breakpoints, struct task *task)
{
    struct map_entry *entry = map_insert(&breakpoints->threads, task->id, NULL);
    if (!entry->pointer) {
        struct thread_event *thread = entry->pointer = mem_zeroed(1, sizeof *thread);
        *thread = (struct thread_event){task_retain(task), .fd = -1, .own_fd = -1};
    }
    return entry->pointer;
}

static void free_thread(const struct breakpoints *breakpoints, struct thread_event *thread)
{
    perf_close(&breakpoints->context->port, &thread->own_fd);
    perf_close(&breakpoints->context->port, &thread->fd);
    task_release(thread->task);
    free(thread);
}

static int open_on(struct breakpoints *breakpoints, const struct perf_event_attr *attr, pid_t tid,
                   int cpu)
{
    int fd = perf_open(&breakpoints->context->port, attr, tid, cpu, -1);
    if (fd < 0 && fd != -ESRCH && fd != -ENODEV) /* those two are for a task that is exiting */
        breakpoints->failure = fd;
    return fd < 0 ? -1 : fd;
}

static void open_own(struct breakpoints *breakpoints, struct thread_event *thread)
{
    if (breakpoints->swaps)
        thread->own_fd = open_on(breakpoints, &breakpoints->attr, thread->task->tid, -1);
    thread->opened_ns = context_now_ns(breakpoints->context);
}

static bool add_root(struct breakpoints *breakpoints, struct task *task, bool held)
{
    struct thread_event *thread = thread_of(breakpoints, task);
    if (thread->opened_ns)
        return false;
    struct perf_event_attr attr = breakpoints->attr;
    attr.disabled = attr.enable_on_exec = held; /* until its exec, a command runs our own code */
    attr.inherit = true;
    perf_attr_set_inherit_thread(&attr, !breakpoints->context->scope.target->follow_children);
    attr.read_format = PERF_FORMAT_TOTAL_TIME_RUNNING;
    attr.sample_type = breakpoints->swaps ? 0 : PERF_SAMPLE_READ | PERF_SAMPLE_TID;
    thread->fd = open_on(breakpoints, &attr, task->tid, -1);
    open_own(breakpoints, thread);
    if (thread->fd >= 0)
        vec_push(&breakpoints->roots, task);
    return true;
}

static bool add_roots(struct breakpoints *breakpoints, bool held)
{
    struct context *context = breakpoints->context;
    bool added = false;
    for (size_t i = 0; i < context->scope.members.count; i++) {
        struct task *member = context->scope.members.items[i];
        struct process *process = member->process;
        if (!process->chosen && !member->ended_ns)
            added |= add_root(breakpoints, member, held);
        if (!process->chosen || process->exited)
            continue;
        registry_add_threads(&context->registry, process->pid, context_now_ns(context));
        for (struct task *thread = process->live_threads; thread; thread = thread->next_live)
            added |= add_root(breakpoints, thread, held);
    }
    return added;
}

static bool is_held(struct context *context)
{
    struct proc_stat stat;
    return context->scope.target->kind == TARGET_COMMAND && context->scope.named.count &&
           procfs_read_stat(&context->procfs, context->scope.named.items[0]->tid, 0, &stat) &&
           stat.forked_only;
}

void breakpoints_place(struct breakpoints *breakpoints)
{
    struct context *context = breakpoints->context;
    breakpoints->swaps = context->procfs.kernel_version < FIRST_KERNEL_WITHOUT_SWAPS;
    breakpoints->failure = 0;
    breakpoints->machine_fd = -1;
    if (scope_is_named(&context->scope)) {
        /* A child that is born meanwhile may have come too early to inherit. */
        bool held = is_held(context), added = true;
        for (int round = 0; added && round < MOST_ROUNDS; round++) {
            stream_drain(&context->stream);
            added = add_roots(breakpoints, held);
        }
    } else {
        breakpoints->machine_fd = open_on(breakpoints, &breakpoints->attr, -1,
                                          cpulist_next(&context->run->topology.online, -1));
    }
    breakpoints->placed = true;
}

void breakpoints_lift(struct breakpoints *breakpoints)
{
    if (!breakpoints->placed)
        return;
    MAP_FOREACH (entry, &breakpoints->threads)
        free_thread(breakpoints, entry->pointer);
    map_free(&breakpoints->threads);
    vec_free(&breakpoints->roots);
    perf_close(&breakpoints->context->port, &breakpoints->machine_fd);
    breakpoints->placed = false;
}

static bool had_own_event(const struct thread_event *thread, uint64_t time_ns)
{
    return thread->own_fd >= 0 && thread->opened_ns < time_ns;
}

void breakpoints_note_record(struct breakpoints *breakpoints, const struct record *record)
{
    const struct registry *registry = &breakpoints->context->registry;
    if (!breakpoints->placed || !breakpoints->swaps ||
        (record->kind != RECORD_FORK && record->kind != RECORD_EXIT))
        return;
    struct task *task = registry_find(registry, record->tid);
    if (!task || !task->chosen)
        return;
    struct thread_event *thread = thread_of(breakpoints, task);
    if (record->kind == RECORD_FORK) {
        struct task *creator = registry_find(registry, record->creator.tid);
        struct thread_event *parent = creator ? thread_of(breakpoints, creator) : NULL;
        if (parent && !had_own_event(parent, record->time_ns))
            parent->may_have_swapped = thread->may_have_swapped = true;
        return;
    }
    breakpoints->unsure |= thread->may_have_swapped && !had_own_event(thread, record->time_ns);
    if (thread->fd < 0) { /* an inherited event must stay open for the task's children */
        map_remove(&breakpoints->threads, task->id);
        free_thread(breakpoints, thread);
    }
}

void breakpoints_follow_births(struct breakpoints *breakpoints)
{
    if (!breakpoints->swaps)
        return;
    MAP_FOREACH (entry, &breakpoints->threads) {
        struct thread_event *thread = entry->pointer;
        if (!thread->opened_ns && !thread->task->ended_ns)
            open_own(breakpoints, thread);
    }
}

uint64_t breakpoints_take_cpu_ns(const struct breakpoints *breakpoints, struct thread_event *thread)
{
    const struct os *os = breakpoints->context->port.os;
    struct {
        uint64_t count, running_ns;
    } reading;
    if (thread->fd < 0 || os->perf_read(os->context, thread->fd, &reading, sizeof reading) <= 0)
        return 0;
    uint64_t added_ns = u64_excess(reading.running_ns, thread->running_ns);
    thread->running_ns = reading.running_ns;
    return added_ns;
}
