#include "collect/bpf/memory.h"

#include "base/mem.h"
#include "collect/task_fields.h"

/* Reclaim shrinks a process that does nothing: all of a few are read again, or a few of many. */
#define MOST_RENEWED_TOGETHER 128
#define RENEWED_IN_TURN 16

struct resident {
    struct task *task; /* any thread; the next two find a live one in the kernel */
    uint64_t address, born_ns;
    uint64_t bytes;
    uint64_t round; /* in which `bytes` was read */
    bool stale;
    bool joined; /* it has just come into the target, and its earlier size is not known */
    uint64_t shown_bytes;
    struct memory_sum summed; /* its part of the total */
};

static void read_bytes(const struct residents *residents, struct resident *resident)
{
    uint64_t bytes = 0;
    if (!resident->task->process->exited &&
        (resident->round == residents->tasks->round ||
         !program_read_memory(residents->view->program, resident->address, resident->born_ns,
                              &bytes)))
        return;
    resident->bytes = bytes;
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
        resident->stale = true;
    }
    resident->stale |= known->memory_changed || known->task->process->exited;
    resident->stale &= !(known->last.flags & TOTALS_KERNEL_THREAD);
    known->memory_changed = false;
    /* A thread that has ended cannot lead to its process's memory, but an earlier one may. */
    if (!known->exited_ns) {
        resident->address = known->last.report.task;
        resident->born_ns = known->last.born_ns;
    }
    if (resident->stale)
        read_bytes(residents, resident);
    return resident;
}

/* Brings a process's part of the total up to date, and returns by how much it has grown. */
static uint64_t sum_up(struct residents *residents, struct resident *resident)
{
    struct memory_sum now = {resident->bytes, resident->task->process->thread_count};
    uint64_t growth = now.bytes - resident->summed.bytes;
    residents->sum.bytes += growth;
    residents->sum.threads += now.threads - resident->summed.threads;
    resident->summed = now;
    return resident->joined ? 0 : growth;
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
    residents->sum.bytes -= resident->summed.bytes;
    residents->sum.threads -= resident->summed.threads;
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
            resident->bytes = 0;
        resident->shown_bytes = resident->bytes;
        resident->joined = false;
        sum_up(residents, resident);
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
        if (resident->bytes)
            read_bytes(residents, resident);
    }
    return all;
}

static void set_memory(struct frame *frame, struct row *row, struct cell bytes, struct cell change)
{
    row_set(frame, row, FIELD_RSS_BYTES, bytes);
    row_set(frame, row, FIELD_RSS_CHANGE_BYTES, change);
}

static void set_total(const struct residents *residents, struct frame *frame, uint64_t growth,
                      bool fresh)
{
    bool whole = residents->view->sees_all || residents->view->facts.pid_level ||
                 scope_is_named(&residents->view->context->scope);
    enum quality quality = whole && fresh ? QUALITY_EXACT : QUALITY_ESTIMATED;
    task_fields_set_total_memory(frame, (struct cell){residents->sum.bytes, quality},
                                 (struct cell){growth, quality}, residents->by_process.count);
    row_set(frame, &frame->total, FIELD_THREADS,
            (struct cell){residents->sum.threads, whole ? QUALITY_EXACT : QUALITY_ESTIMATED});
}

void residents_add_fields(struct residents *residents, const known_list *by_row,
                          struct frame *frame)
{
    resident_list read = {0}; /* first one for each row, or NULL */
    for (size_t i = 0; i < by_row->count; i++) {
        struct known_task *known = by_row->items[i];
        /* No report tells what reclaim has taken from a sleeper. */
        if (known && !frame->tasks.items[i].row.cpu_ns.value)
            known->memory_changed = true;
        vec_push(&read, known ? read_through(residents, known) : NULL);
    }
    bool fresh = renew_some(residents, &read);
    for (size_t i = 0; i < by_row->count && i < read.count; i++) {
        const struct resident *resident = read.items[i];
        if (!resident || (resident->stale && resident->round != residents->tasks->round))
            continue;
        struct cell change = {resident->bytes - resident->shown_bytes, QUALITY_EXACT};
        set_memory(frame, &frame->tasks.items[i].row, (struct cell){resident->bytes, QUALITY_EXACT},
                   resident->joined ? CELL_GAP : change);
    }

    uint64_t growth = 0;
    task_list ended = {0};
    for (size_t i = 0; i < read.count; i++) {
        struct resident *resident = read.items[i];
        if (!resident)
            continue;
        growth += sum_up(residents, resident);
        resident->joined = false;
        if (i < by_row->count)
            resident->shown_bytes = resident->bytes;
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
