#include "collect/bpf/memory.h"

#include "base/mem.h"
#include "collect/task_fields.h"

/* Reclaim shrinks a process that does nothing: all of a few are read again, or a few of many. */
#define MOST_RENEWED_TOGETHER 128
#define RENEWED_IN_TURN 16

struct resident {
    struct task *task; /* any thread; the next two find a live one in the kernel */
    uint64_t address, born_ns;
    struct holdings held;
    uint64_t round; /* in which `held` was read */
    bool stale;
    bool joined; /* it has just come into the target, and its earlier size is not known */
    uint64_t shown_bytes, shown_anon_bytes;
    struct memory_sum summed; /* its part of the total */
};

static void read_holdings(const struct residents *residents, struct resident *resident)
{
    struct holdings held = {0};
    if (!resident->task->process->exited &&
        (resident->round == residents->tasks->round ||
         !program_read_holdings(residents->view->program, resident->address, resident->born_ns,
                                &held)))
        return;
    resident->held = held;
    identities_label_limits(residents->identities, resident->task->process, &held.cgroups);
    resident->round = residents->tasks->round;
    resident->stale = false;
}

static struct resident *read_through(struct residents *residents, struct known_task *known)
{
    struct map_entry *entry = map_insert(&residents->by_process, known->task->process->id, NULL);
    struct resident *resident = entry->pointer;
    if (!resident) {
        resident = entry->pointer = mem_zeroed(1, sizeof *resident);
        resident->task = task_retain(known->task);
        resident->joined = known->last.born_ns < residents->tasks->round_starts[1];
    }
    resident->stale = !(known->last.flags & TOTALS_KERNEL_THREAD);
    /* A thread that has ended cannot lead to its process's memory, but an earlier one may. */
    if (!known->exited_ns) {
        resident->address = known->last.report.task;
        resident->born_ns = known->last.born_ns;
    }
    if (resident->stale)
        read_holdings(residents, resident);
    return resident;
}

static void add_change(struct memory_sum *sum, struct memory_sum before, struct memory_sum now)
{
    sum->bytes += now.bytes - before.bytes;
    sum->anon_bytes += now.anon_bytes - before.anon_bytes;
    sum->fds += now.fds - before.fds;
    sum->threads += now.threads - before.threads;
}

/* Brings a process's part of the total up to date, and adds its change to `growth`. */
static void sum_up(struct residents *residents, struct resident *resident,
                   struct memory_sum *growth)
{
    const struct holdings *held = &resident->held;
    struct memory_sum now = {held->resident, held->anon, held->fds > 0 ? (uint64_t)held->fds : 0,
                             resident->task->process->thread_count};
    add_change(&residents->sum, resident->summed, now);
    if (!resident->joined)
        add_change(growth, resident->summed, now);
    resident->summed = now;
}

static void note_shown(struct resident *resident)
{
    resident->shown_bytes = resident->held.resident;
    resident->shown_anon_bytes = resident->held.anon;
}

static void destroy(struct resident *resident)
{
    task_release(resident->task);
    free(resident);
}

void residents_forget(struct residents *residents, const struct process *process)
{
    struct resident *resident = map_pointer(&residents->by_process, process->id);
    if (!resident)
        return;
    add_change(&residents->sum, resident->summed, (struct memory_sum){0});
    map_remove(&residents->by_process, process->id);
    destroy(resident);
}

void residents_free(struct residents *residents)
{
    MAP_FOREACH (entry, &residents->by_process)
        destroy(entry->pointer);
    map_free(&residents->by_process);
    residents->sum = (struct memory_sum){0};
}

void residents_read_baselines(struct residents *residents, struct identities *identities)
{
    struct map done = {0};
    residents_free(residents);
    residents->identities = identities;
    struct task_filter filter = identities_candidates(identities);
    filter.one_of_each_process = scope_is_machine(&residents->view->context->scope);
    known_list candidates = identities_list_in_target(identities, &filter);
    VEC_FOREACH (candidate, &candidates) {
        struct known_task *known = *candidate;
        if (map_find(&done, known->last.pid))
            continue;
        known->in_scope = identities_task_in_scope(identities, known);
        if (!known->in_scope)
            continue;
        map_insert(&done, known->last.pid, NULL);
        struct resident *resident = read_through(residents, known);
        /* A command that is held before its exec has a copy of our memory, not yet its own. */
        if (residents->view->context->run->command_held)
            resident->held.resident = resident->held.anon = 0;
        note_shown(resident);
        resident->joined = false;
        sum_up(residents, resident, &(struct memory_sum){0});
    }
    map_free(&done);
    vec_free(&candidates);
}

typedef VEC(struct resident *) resident_list;

/* Reads some processes again, and returns whether that was all of them. */
static bool renew_some(struct residents *residents, resident_list *read)
{
    const struct map *map = &residents->by_process;
    bool all = map->count <= MOST_RENEWED_TOGETHER;
    for (size_t left = all ? map->count : RENEWED_IN_TURN; left > 0; left--) {
        const struct map_entry *entry = map_scan(map, residents->next_renewed);
        entry = entry ? entry : map_scan(map, 0);
        residents->next_renewed = (size_t)(entry - map->entries) + 1;
        struct resident *resident = *vec_push(read, entry->pointer);
        if (resident->held.resident)
            read_holdings(residents, resident);
    }
    return all;
}

static struct cell exact(uint64_t value)
{
    return (struct cell){value, QUALITY_EXACT};
}

static void set_row(struct frame *frame, struct row *row, const struct resident *resident)
{
    const struct holdings *held = &resident->held;
    bool compared = !resident->joined;
    row_set(frame, row, FIELD_RSS_BYTES, exact(held->resident));
    row_set(frame, row, FIELD_RSS_CHANGE_BYTES,
            compared ? exact(held->resident - resident->shown_bytes) : CELL_GAP);
    row_set(frame, row, FIELD_ANON_BYTES, exact(held->anon));
    row_set(frame, row, FIELD_ANON_CHANGE_BYTES,
            compared ? exact(held->anon - resident->shown_anon_bytes) : CELL_GAP);
    task_fields_set_fds(frame, row, held->fds < 0 ? CELL_GAP : exact((uint64_t)held->fds),
                        held->resident ? exact(held->fd_limit) : CELL_GAP);
}

static void set_total(const struct residents *residents, struct frame *frame,
                      struct memory_sum growth, bool fresh)
{
    bool whole = residents->view->sees_all || residents->view->facts.pid_level ||
                 scope_is_named(&residents->view->context->scope);
    enum quality quality = whole && fresh ? QUALITY_EXACT : QUALITY_ESTIMATED;
    enum quality of_counts = whole ? QUALITY_EXACT : QUALITY_ESTIMATED;
    task_fields_set_total_memory(frame, FIELD_RSS_BYTES,
                                 (struct cell){residents->sum.bytes, quality},
                                 (struct cell){growth.bytes, quality}, residents->by_process.count);
    task_fields_set_total_memory(
        frame, FIELD_ANON_BYTES, (struct cell){residents->sum.anon_bytes, quality},
        (struct cell){growth.anon_bytes, quality}, residents->by_process.count);
    row_set(frame, &frame->total, FIELD_FDS, (struct cell){residents->sum.fds, of_counts});
    row_set(frame, &frame->total, FIELD_THREADS, (struct cell){residents->sum.threads, of_counts});
}

void residents_add_fields(struct residents *residents, const known_list *by_row,
                          struct frame *frame)
{
    resident_list read = {0}; /* first one for each row, or NULL */
    for (size_t i = 0; i < by_row->count; i++) {
        struct known_task *known = by_row->items[i];
        vec_push(&read, known ? read_through(residents, known) : NULL);
    }
    bool fresh = renew_some(residents, &read);
    for (size_t i = 0; i < by_row->count && i < read.count; i++) {
        const struct resident *resident = read.items[i];
        if (!resident || (resident->stale && resident->round != residents->tasks->round))
            continue;
        if (!i || resident != read.items[i - 1]) /* the rows of a process share these */
            set_row(frame, &frame->tasks.items[i].row, resident);
    }

    struct memory_sum growth = {0};
    task_list ended = {0};
    for (size_t i = 0; i < read.count; i++) {
        struct resident *resident = read.items[i];
        if (!resident)
            continue;
        sum_up(residents, resident, &growth);
        resident->joined = false;
        if (i < by_row->count)
            note_shown(resident);
        if (resident->task->process->exited)
            vec_push(&ended, task_retain(resident->task));
    }
    VEC_FOREACH (task, &ended)
        residents_forget(residents, (*task)->process);
    task_list_free(&ended);
    vec_free(&read);
    if (!target_names_cpus(residents->view->context->scope.target))
        set_total(residents, frame, growth, fresh);
}
