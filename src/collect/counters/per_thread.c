/*
 * The task source. Rows come from each thread's own counters. The total comes from a second,
 * inherited set on the threads that were there at the start, which also counts those that end
 * before we can reach them. The two are never added.
 */
#include <errno.h>
#include <unistd.h>

#include "base/mem.h"
#include "collect/cost.h"
#include "collect/counters/counter_set.h"
#include "collect/counters/sources.h"

enum {
    TOTAL_ATTEMPTS = 8,
    /* A fork inherits its events up to this long before it is reported. */
    FORK_DURATION_US = 300,
    /* A row that misses more than one part in this many of its task's life is an estimate. */
    LATE_START_SHARE = 100,
    /* About one task in twenty is preempted on its way out, which no counter of its own sees. */
    HARMLESS_EXITS = 20,
};

struct counted_thread {
    struct task *task;
    struct counter_set set; /* empty once the task has ended, or where it was refused */
    uint64_t since_ns;      /* when the counters were opened; 0 if they never were */
    uint32_t incarnation;
    bool closed;
};

struct per_thread {
    struct source base;
    struct map threads; /* by task id; an ended one stays until its interval is sealed */
    VEC(struct counter_set) totals;
    unsigned total_repairs;
    task_list unsure; /* born as the totals were opened: they may or may not be in them */
};

static void explain_user_only(const struct context *context, struct counted_event *counted)
{
    struct error error;
    context_explain(context, -EACCES, ACCESS_KERNEL, &error);
    error_prefix(&error, "counted in user mode only");
    counted_event_set_why(counted, error.message);
    counted->state = QUALITY_USER_ONLY;
}

static void offer(struct source *base, struct counted_event *counted)
{
    struct context *context = base->context;
    const struct event *event = &counted->event;
    if (event->kind == EVENT_DEVICE)
        return;
    int status = context_probe(context, counted, false);
    if (perf_is_denial(status) && !event->privilege_typed && !event->needs_kernel) {
        counted->user_only = true;
        int narrowed = context_probe(context, counted, false);
        /* A PMU that cannot leave the kernel out says EINVAL, but permission is the cause. */
        status = narrowed == -EINVAL ? status : narrowed;
    }
    bool in_account = event->role != ROLE_NONE;
    if (status < 0) {
        if (!in_account)
            context_refuse(context, counted, status, ACCESS_KERNEL);
        return;
    }
    counted->rows_from = FROM_THREAD_COUNTERS;
    if (context_sees_births(context)) {
        /*
         * Hardware events get no inherited set. Two sets on one thread would multiplex, and on Arm
         * an inherited group that is too large would make the target's forks fail.
         */
        counted->total_from = event->kind == EVENT_HARDWARE ? FROM_ROWS : FROM_THREAD_COUNTERS;
    } else if (!in_account) {
        counted->total_from = FROM_ROWS;
        counted->partial_total = true;
        counted_event_set_why(counted, "counted only for the tasks that perf is attached to");
    }
    if (counted->user_only && !in_account)
        explain_user_only(context, counted);
}

static slot_list slots_for(const struct event_table *events, bool totals, bool fresh_only)
{
    slot_list slots = {0};
    SLOTS_FOREACH (slot, events) {
        const struct counted_event *counted = &events->slots[slot];
        bool ours = totals ? counted->total_from == FROM_THREAD_COUNTERS
                           : counted->rows_from & FROM_THREAD_COUNTERS;
        if (ours && (counted->fresh || !fresh_only))
            vec_push(&slots, slot);
    }
    return slots;
}

static void note_failure(struct context *context, int status)
{
    struct error error;
    if (status >= 0 || status == -ESRCH || perf_is_denial(status))
        return;
    context_explain(context, status, ACCESS_OWN_TASKS, &error);
    if (status == -EMFILE)
        notes_set(&context->notes, NOTE_DESCRIPTORS, "some threads have no counters: %s",
                  error.message);
    else
        context_note_unopened(context, &error);
}

static int add_counters(struct context *context, struct counter_set *set, const slot_list *slots)
{
    int status =
        counter_set_add(set, &context->port, &context->events, slots, context->run->running);
    if (status == -ENODEV) /* what newer kernels answer for a task that is exiting */
        status = -ESRCH;
    note_failure(context, status);
    return status;
}

static void add_total(struct per_thread *source, const struct task *task, const slot_list *slots)
{
    struct context *context = source->base.context;
    struct counter_set set = {.place = {.tid = task->tid,
                                        .cpu = -1,
                                        .inherit = context->scope.target->follow_children
                                                       ? INHERIT_ALL
                                                       : INHERIT_THREADS}};
    int status = add_counters(context, &set, slots);
    if (status == -ESRCH || !slots->count)
        counter_set_close(&set, &context->port);
    else
        vec_push(&source->totals, set);
}

static void close_totals_from(struct per_thread *source, size_t kept)
{
    while (source->totals.count > kept)
        counter_set_close(&source->totals.items[--source->totals.count],
                          &source->base.context->port);
}

/* Nothing tells whether a thread born meanwhile has inherited them, so start again if one was. */
static void open_totals(struct per_thread *source, const slot_list *slots)
{
    struct context *context = source->base.context;
    const task_list *followed = &context->tracking->followed;
    size_t kept = source->totals.count;
    size_t known = 0;
    stream_drain(&context->stream);
    for (int attempt = 0; attempt < TOTAL_ATTEMPTS && known < followed->count; attempt++) {
        close_totals_from(source, kept);
        known = followed->count;
        for (size_t i = 0; i < known; i++)
            if (!followed->items[i]->ended_ns)
                add_total(source, followed->items[i], slots);
        usleep(FORK_DURATION_US);
        stream_drain(&context->stream);
    }
    for (size_t i = known; i < followed->count; i++)
        vec_push(&source->unsure, task_retain(followed->items[i]));
}

static struct counted_thread *thread_of(const struct per_thread *source, const struct task *task)
{
    return map_pointer(&source->threads, task->id);
}

/* What its rows lack is missing from the totals that are only their sum. */
static void note_missed(const struct event_table *events, struct interval *interval)
{
    SLOTS_FOREACH (slot, events)
        if (interval && events->slots[slot].total_from == FROM_ROWS &&
            events->slots[slot].event.role == ROLE_NONE)
            cell_merge(&interval->total[slot], CELL_GAP);
}

static void open_thread(struct per_thread *source, struct task *task, const slot_list *slots)
{
    struct context *context = source->base.context;
    struct counted_thread *thread = thread_of(source, task);
    if (!thread) {
        thread = mem_zeroed(1, sizeof *thread);
        map_insert(&source->threads, task_retain(task)->id, NULL)->pointer = thread;
    }
    *thread = (struct counted_thread){task, .set.place = {.tid = task->tid, .cpu = -1},
                                      .incarnation = task->incarnation};
    int status = add_counters(context, &thread->set, slots);
    if (perf_is_denial(status)) { /* a task in the middle of an exec is refused too */
        counter_set_close(&thread->set, &context->port);
        status = add_counters(context, &thread->set, slots);
    }
    if (status == -ESRCH || perf_is_denial(status))
        counter_set_close(&thread->set, &context->port); /* empty, and not tried again */
    else
        thread->since_ns = context_now_ns(context);
    note_missed(&context->events, context->run->open);
}

static void read_thread(struct context *context, struct counted_thread *thread,
                        struct interval *interval)
{
    struct counter_reading reading;
    if (!thread->set.groups.count) {
        note_missed(&context->events, interval);
        return;
    }
    counter_set_read(&thread->set, &context->port, &context->events, &reading);
    if (reading.active && scope_contains(&context->scope, thread->task, interval->start_ns))
        counter_reading_add(&reading, interval, interval_task_counts(interval, thread->task));
}

static void close_thread(struct context *context, struct counted_thread *thread)
{
    struct interval *interval = context_interval_at(context, thread->task->ended_ns);
    interval = interval ? interval : context->run->open;
    if (interval)
        read_thread(context, thread, interval);
    counter_set_close(&thread->set, &context->port);
    thread->closed = true;
}

static void free_thread(const struct context *context, struct counted_thread *thread)
{
    counter_set_close(&thread->set, &context->port);
    task_release(thread->task);
    free(thread);
}

static void forget_closed(struct per_thread *source)
{
    const struct context *context = source->base.context;
    task_list closed = {0};
    MAP_FOREACH (entry, &source->threads) {
        struct counted_thread *thread = entry->pointer;
        if (thread->closed &&
            !(context->run->open && interval_has_task(context->run->open, thread->task)))
            vec_push(&closed, task_retain(thread->task));
    }
    VEC_FOREACH (task, &closed) {
        free_thread(context, thread_of(source, *task));
        map_remove(&source->threads, (*task)->id);
    }
    task_list_free(&closed);
}

/* perf lets go of a task before its last switch. */
static void add_last_switch(struct context *context, struct task *task)
{
    struct interval *interval = context_interval_at(context, task->ended_ns);
    if (!interval || !task->exit_recorded || !scope_contains(&context->scope, task, task->ended_ns))
        return;
    interval->unseen_exits++;
    SLOTS_FOREACH (slot, &context->events) {
        const struct counted_event *counted = &context->events.slots[slot];
        if (counted->event.role != ROLE_SWITCHES || counted->rows_from != FROM_THREAD_COUNTERS)
            continue;
        interval->total[slot].value += counted->total_from == FROM_THREAD_COUNTERS;
        if (interval_has_task(interval, task))
            interval_task_counts(interval, task)[slot].value++;
    }
}

static void on_followed_change(struct source *base)
{
    struct per_thread *source = (struct per_thread *)base;
    struct context *context = base->context;
    slot_list slots = slots_for(&context->events, false, false);
    VEC_FOREACH (entry, &context->tracking->followed) {
        struct task *task = *entry;
        struct counted_thread *thread = thread_of(source, task);
        if (thread && !thread->closed &&
            (task->ended_ns || task->incarnation != thread->incarnation))
            close_thread(context, thread);
        if (task->ended_ns)
            add_last_switch(context, task);
        if (!task->ended_ns && (!thread || thread->closed))
            open_thread(source, task, &slots);
        else if (!thread)
            note_missed(&context->events, context_interval_at(context, task->ended_ns));
    }
    vec_free(&slots);
    if (!context->run->running)
        forget_closed(source);
}

static void on_new_command(struct source *base)
{
    close_totals_from((struct per_thread *)base, 0);
}

static void on_adopted(struct source *base, struct task *task)
{
    slot_list slots = slots_for(&base->context->events, true, false);
    add_total((struct per_thread *)base, task, &slots);
    vec_free(&slots);
}

/* Its counters have seen only the first moment of the interval, which is no estimate of it. */
static void on_unfollowed(struct source *base, struct task *task)
{
    struct per_thread *source = (struct per_thread *)base;
    struct counted_thread *thread = thread_of(source, task);
    if (!thread)
        return;
    map_remove(&source->threads, task->id);
    free_thread(base->context, thread);
}

static void update(struct source *base)
{
    struct per_thread *source = (struct per_thread *)base;
    struct context *context = base->context;
    const struct event_table *events = &context->events;
    VEC_FOREACH (set, &source->totals)
        counter_set_prune(set, &context->port, events);
    slot_list slots = slots_for(events, true, true);
    if (slots.count)
        open_totals(source, &slots);
    vec_free(&slots);

    slots = slots_for(events, false, true);
    slot_list all_slots = slots_for(events, false, false);
    VEC_FOREACH (task, &context->tracking->followed) {
        struct counted_thread *thread = thread_of(source, *task);
        if (!thread) {
            open_thread(source, *task, &all_slots);
        } else if (thread->since_ns && !thread->closed) {
            counter_set_prune(&thread->set, &context->port, events);
            add_counters(context, &thread->set, &slots);
        }
    }
    vec_free(&slots);
    vec_free(&all_slots);
}

static void set_running(struct source *base)
{
    struct per_thread *source = (struct per_thread *)base;
    const struct context *context = base->context;
    VEC_FOREACH (set, &source->totals)
        counter_set_enable(set, &context->port, context->run->running);
    MAP_FOREACH (entry, &source->threads)
        counter_set_enable(&((struct counted_thread *)entry->pointer)->set, &context->port,
                           context->run->running);
}

static void doubt_totals(struct per_thread *source, struct interval *interval)
{
    if (source->unsure.count)
        interval_mark_totals(interval, &source->base.context->events, FROM_THREAD_COUNTERS,
                             CELL_DOUBT);
    for (size_t i = source->unsure.count; i-- > 0;) {
        if (!source->unsure.items[i]->ended_ns)
            continue;
        task_release(source->unsure.items[i]);
        vec_remove_unordered(&source->unsure, i);
    }
}

static void read_all(struct source *base, struct interval *interval)
{
    struct per_thread *source = (struct per_thread *)base;
    struct context *context = base->context;
    /* Rows that lead are paid back later. A total that led would have its lead counted twice. */
    VEC_FOREACH (set, &source->totals) {
        struct counter_reading reading;
        counter_set_read(set, &context->port, &context->events, &reading);
        counter_reading_add(&reading, interval, interval->total);
    }
    MAP_FOREACH (entry, &source->threads)
        if (!((struct counted_thread *)entry->pointer)->closed)
            read_thread(context, entry->pointer, interval);
    doubt_totals(source, interval);
}

/* A failed group of the totals cannot be opened alone: its task's children would not inherit it. */
static void repair(struct source *base, struct interval *interval)
{
    struct per_thread *source = (struct per_thread *)base;
    struct context *context = base->context;
    (void)interval;
    MAP_FOREACH (entry, &source->threads)
        counter_set_repair(&((struct counted_thread *)entry->pointer)->set, &context->port,
                           &context->events);
    bool failed = false;
    VEC_FOREACH (set, &source->totals)
        failed |= counter_set_needs_repair(set);
    if (!failed || source->total_repairs++ >= TOTAL_ATTEMPTS)
        return;
    slot_list slots = slots_for(&context->events, true, false);
    close_totals_from(source, 0);
    open_totals(source, &slots);
    vec_free(&slots);
}

static enum quality coverage_of(const struct counted_thread *thread,
                                const struct interval *interval)
{
    if (!thread || !thread->since_ns || thread->since_ns >= interval->end_ns)
        return QUALITY_NOT_COUNTED;
    const struct task *task = thread->task;
    uint64_t from_ns = u64_max(interval->start_ns, task->born_ns);
    uint64_t to_ns = task->ended_ns ? u64_min(task->ended_ns, interval->end_ns) : interval->end_ns;
    bool late =
        u64_excess(thread->since_ns, from_ns) > u64_excess(to_ns, from_ns) / LATE_START_SHARE;
    return late || (!task->followed && !task->ended_ns) ? QUALITY_ESTIMATED : QUALITY_EXACT;
}

static void qualify(struct source *base, struct interval *interval)
{
    const struct event_table *events = &base->context->events;
    SLOTS_FOREACH (slot, events)
        if (events->slots[slot].event.role == ROLE_SWITCHES &&
            events->slots[slot].total_from == FROM_THREAD_COUNTERS &&
            interval->unseen_exits > HARMLESS_EXITS + interval->total[slot].value / 100)
            cell_merge(&interval->total[slot], CELL_DOUBT);
    for (size_t i = 0; i < interval->tasks.count; i++) {
        const struct counted_thread *thread =
            thread_of((struct per_thread *)base, interval->tasks.items[i]);
        struct cell mark = {0, coverage_of(thread, interval)};
        SLOTS_FOREACH (slot, events)
            if (events->slots[slot].rows_from == FROM_THREAD_COUNTERS)
                cell_merge(&interval_row_counts(interval, i)[slot], mark);
        if (quality_has_value(mark.quality))
            interval->induced_cpu_ns +=
                COST_OF_FOLLOWED_SWITCH_NS * interval->rows.items[i].usage.of[USAGE_SWITCHES].value;
    }
}

static void tidy(struct source *base, const struct interval *interval, const struct frame *frame)
{
    (void)interval;
    (void)frame;
    forget_closed((struct per_thread *)base);
}

static void close_source(struct source *base)
{
    struct per_thread *source = (struct per_thread *)base;
    MAP_FOREACH (entry, &source->threads)
        free_thread(base->context, entry->pointer);
    map_free(&source->threads);
    close_totals_from(source, 0);
    vec_free(&source->totals);
    task_list_free(&source->unsure);
    free(source);
}

struct source *per_thread_open(struct context *context)
{
    static const struct source_ops ops = {
        .close = close_source,
        .offer = offer,
        .update = update,
        .set_running = set_running,
        .read = read_all,
        .after_read = repair,
        .qualify = qualify,
        .tidy = tidy,
        .on_new_command = on_new_command,
        .on_adopted = on_adopted,
        .on_unfollowed = on_unfollowed,
        .on_followed_change = on_followed_change,
    };
    struct per_thread *source = mem_zeroed(1, sizeof *source);
    source->base = (struct source){.ops = &ops, .context = context};
    return &source->base;
}
