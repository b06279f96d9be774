/*
 * The task source. Rows come from each thread's own counters. The total comes from a second,
 * inherited set on the threads that were there at the start, which also counts those that end
 * before we can reach them. The two are never added.
 */
#include <errno.h>
#include <unistd.h>

#include "base/mem.h"
#include "collect/cost.h"
#include "collect/counter_set.h"
#include "collect/sources.h"

enum {
    TOTAL_ATTEMPTS = 8,
    /* A fork inherits its events up to this long before it is reported. */
    FORK_DURATION_US = 300,
};

struct task_source {
    struct source base;
    VEC(struct counter_set) totals;
    task_list unsure; /* born as the totals were opened: they may or may not be in them */
};

static slot_list slots_for(const struct measures *measures, bool totals, bool fresh_only)
{
    slot_list slots = {0};
    MEASURES_FOREACH (slot, measures) {
        const struct measure *measure = &measures->slots[slot];
        bool ours =
            totals ? measure->total_from == FROM_THREADS : measure->rows_from & FROM_THREADS;
        if (ours && (measure->fresh || !fresh_only))
            vec_push(&slots, slot);
    }
    return slots;
}

static void note_failure(struct collection *collection, int status)
{
    struct error error;
    if (status >= 0 || status == -ESRCH || perf_is_denial(status))
        return;
    collection_explain(collection, status, ACCESS_OWN_TASKS, &error);
    if (status == -EMFILE && !collection->notes.by_topic[NOTE_DESCRIPTORS])
        notes_set(&collection->notes, NOTE_DESCRIPTORS, "some threads have no row: %s",
                  error.message);
    else if (status != -EMFILE)
        collection_note_unopened(collection, &error);
}

static int add_counters(struct collection *collection, struct counter_set *set,
                        const slot_list *slots)
{
    int status =
        counter_set_add(set, &collection->port, &collection->measures, slots, collection->running);
    if (status == -ENODEV) /* what newer kernels answer for a task that is exiting */
        status = -ESRCH;
    note_failure(collection, status);
    return status;
}

static void add_total(struct task_source *source, const struct task *task, const slot_list *slots)
{
    struct collection *collection = source->base.collection;
    struct counter_set set = {
        .place = {task->tid, -1,
                  collection->scope.target->follow_children ? INHERIT_ALL : INHERIT_THREADS}};
    int status = add_counters(collection, &set, slots);
    if (status == -ESRCH || !slots->count)
        counter_set_close(&set, &collection->port);
    else
        vec_push(&source->totals, set);
}

static void close_totals_from(struct task_source *source, size_t kept)
{
    while (source->totals.count > kept)
        counter_set_close(&source->totals.items[--source->totals.count],
                          &source->base.collection->port);
}

/* Nothing tells whether a thread born meanwhile has inherited them, so start again if one was. */
static void open_totals(struct task_source *source, const slot_list *slots)
{
    struct collection *collection = source->base.collection;
    const task_list *followed = &collection->followed;
    size_t kept = source->totals.count;
    size_t known = 0;
    stream_drain(&collection->stream);
    for (int attempt = 0; attempt < TOTAL_ATTEMPTS && known < followed->count; attempt++) {
        close_totals_from(source, kept);
        known = followed->count;
        for (size_t i = 0; i < known; i++)
            if (!followed->items[i]->ended_ns)
                add_total(source, followed->items[i], slots);
        usleep(FORK_DURATION_US);
        stream_drain(&collection->stream);
    }
    for (size_t i = known; i < followed->count; i++)
        vec_push(&source->unsure, task_retain(followed->items[i]));
}

static void close_counters(const struct collection *collection, struct task *task)
{
    if (task->counters)
        counter_set_close(task->counters, &collection->port);
    free(task->counters);
    task->counters = NULL;
}

static void open_counters(struct collection *collection, struct task *task, const slot_list *slots)
{
    task->counters = mem_zeroed(1, sizeof *task->counters);
    task->counters->place = (struct counter_place){.tid = task->tid, .cpu = -1};
    int status = add_counters(collection, task->counters, slots);
    if (status == -ESRCH || status == -EMFILE || perf_is_denial(status))
        counter_set_close(task->counters, &collection->port); /* empty, and not tried again */
    else
        task->counted_ns = collection_now_ns(collection);
}

static void read_thread(struct collection *collection, struct task *task, struct ledger *ledger)
{
    struct counter_reading reading;
    if (!task->counters || !task->counters->groups.count) {
        ledger->missed_by |= FROM_THREADS;
        return;
    }
    counter_set_read(task->counters, &collection->port, &collection->measures, &reading);
    if (!reading.active || !scope_contains(&collection->scope, task, ledger->start_ns))
        return;
    counter_reading_add(&reading, ledger, ledger_task(ledger, task));
}

static void on_followed_change(struct source *base)
{
    struct task_source *source = (struct task_source *)base;
    struct collection *collection = base->collection;
    slot_list row_slots = slots_for(&collection->measures, false, false);
    slot_list total_slots = slots_for(&collection->measures, true, false);
    VEC_FOREACH (entry, &collection->followed) {
        struct task *task = *entry;
        if (task->ended_ns || (task->succeeded && task->counters)) {
            struct ledger *ledger = collection_ledger_at(collection, task->ended_ns);
            ledger = ledger ? ledger : collection->open;
            if (ledger)
                read_thread(collection, task, ledger);
            close_counters(collection, task);
        }
        task->succeeded = false;
        if (!task->ended_ns && !task->counters) {
            if (task->adopted)
                add_total(source, task, &total_slots);
            open_counters(collection, task, &row_slots);
            if (collection->open)
                collection->open->missed_by |= FROM_THREADS;
        }
    }
    vec_free(&row_slots);
    vec_free(&total_slots);
}

static void update(struct source *base)
{
    struct task_source *source = (struct task_source *)base;
    struct collection *collection = base->collection;
    const struct measures *measures = &collection->measures;
    VEC_FOREACH (set, &source->totals)
        counter_set_prune(set, &collection->port, measures);
    slot_list slots = slots_for(measures, true, true);
    if (slots.count)
        open_totals(source, &slots);
    vec_free(&slots);

    slots = slots_for(measures, false, true);
    slot_list all_slots = slots_for(measures, false, false);
    VEC_FOREACH (entry, &collection->followed) {
        struct task *task = *entry;
        if (!task->counters) {
            open_counters(collection, task, &all_slots);
        } else if (task->counted_ns) {
            counter_set_prune(task->counters, &collection->port, measures);
            add_counters(collection, task->counters, &slots);
        }
    }
    vec_free(&slots);
    vec_free(&all_slots);
}

static void set_running(struct source *base)
{
    const struct collection *collection = base->collection;
    VEC_FOREACH (set, &((struct task_source *)base)->totals)
        counter_set_enable(set, &collection->port, collection->running);
    VEC_FOREACH (task, &collection->followed)
        if ((*task)->counters)
            counter_set_enable((*task)->counters, &collection->port, collection->running);
}

static void doubt_totals(struct task_source *source, struct ledger *ledger)
{
    const struct measures *measures = &source->base.collection->measures;
    MEASURES_FOREACH (slot, measures)
        if (source->unsure.count && measures->slots[slot].total_from == FROM_THREADS)
            ledger_add(&ledger->total[slot], CELL_DOUBT);
    for (size_t i = source->unsure.count; i-- > 0;) {
        if (!source->unsure.items[i]->ended_ns)
            continue;
        task_release(source->unsure.items[i]);
        vec_remove_unordered(&source->unsure, i);
    }
}

static void read_all(struct source *base, struct ledger *ledger)
{
    struct task_source *source = (struct task_source *)base;
    struct collection *collection = base->collection;
    VEC_FOREACH (task, &collection->followed)
        read_thread(collection, *task, ledger);
    VEC_FOREACH (set, &source->totals) {
        struct counter_reading reading;
        counter_set_read(set, &collection->port, &collection->measures, &reading);
        counter_reading_add(&reading, ledger, ledger->total);
    }
    doubt_totals(source, ledger);
}

static void estimate_cost(struct source *base, struct ledger *ledger)
{
    const struct measures *measures = &base->collection->measures;
    MEASURES_FOREACH (slot, measures) {
        if (measures->slots[slot].event.role != ROLE_SWITCHES)
            continue;
        for (size_t i = 0; i < ledger->tasks.count; i++)
            if (ledger->tasks.items[i]->counted_ns)
                ledger->induced_cpu_ns += COST_OF_FOLLOWED_SWITCH_NS *
                                          ledger->task_cells.items[i * ledger->width + slot].value;
        return;
    }
}

static void close_source(struct source *base)
{
    struct task_source *source = (struct task_source *)base;
    VEC_FOREACH (task, &base->collection->followed)
        close_counters(base->collection, *task);
    close_totals_from(source, 0);
    vec_free(&source->totals);
    task_list_free(&source->unsure);
    free(source);
}

struct source *source_task_open(struct collection *collection)
{
    static const struct source_ops ops = {
        .close = close_source,
        .update = update,
        .set_running = set_running,
        .read = read_all,
        .after_read = estimate_cost,
        .on_followed_change = on_followed_change,
    };
    struct task_source *source = mem_zeroed(1, sizeof *source);
    source->base = (struct source){&ops, collection};
    return &source->base;
}
