/* The resident memory of each process in the target, and of them all. */
#include "base/mem.h"
#include "collect/bpf/state.h"
#include "collect/task_fields.h"

/* Reclaim shrinks a process that does nothing: all of a few are read again, or a few of many. */
#define MOST_RENEWED_TOGETHER 128
#define RENEWED_IN_TURN 16

struct resident {
    struct task *task; /* any thread; the next two find a live one in the kernel */
    uint64_t address, born_ns;
    uint64_t bytes;
    uint64_t round; /* in which that was read */
    bool stale;
    bool joined; /* it has just come into the target, and its earlier size is not known */
    uint64_t shown_bytes;
    struct memory_sum summed; /* its part of the total */
};

static void read_bytes(const struct bpf_source *source, struct resident *resident)
{
    uint64_t bytes = 0;
    if (!resident->task->process->exited &&
        (resident->round == source->round ||
         !program_read_memory(source->program, resident->address, resident->born_ns, &bytes)))
        return;
    resident->bytes = bytes;
    resident->round = source->round;
    resident->stale = false;
}

static struct resident *read_through(struct bpf_source *source, struct account *account)
{
    struct map_entry *entry = map_insert(&source->residents, account->task->process->id, NULL);
    struct resident *resident = entry->pointer;
    if (!resident) {
        resident = entry->pointer = mem_zeroed(1, sizeof *resident);
        resident->task = task_retain(account->task);
        resident->joined = account->last.born_ns < source->round_starts[1];
        resident->stale = true;
    }
    resident->stale |= account->memory_changed || account->task->process->exited;
    resident->stale &= !(account->last.flags & TOTALS_KERNEL_THREAD);
    account->memory_changed = false;
    /* A thread that has ended cannot lead to its process's memory, but an earlier one may. */
    if (!account->exited_ns) {
        resident->address = account->last.report.task;
        resident->born_ns = account->last.born_ns;
    }
    if (resident->stale)
        read_bytes(source, resident);
    return resident;
}

/* Brings its part of the total up to date, and returns by how much it has grown. */
static uint64_t sum_up(struct bpf_source *source, struct resident *resident)
{
    struct memory_sum now = {resident->bytes, resident->task->process->thread_count};
    uint64_t growth = now.bytes - resident->summed.bytes;
    source->memory.bytes += growth;
    source->memory.threads += now.threads - resident->summed.threads;
    resident->summed = now;
    return resident->joined ? 0 : growth;
}

static void destroy(struct resident *resident)
{
    task_release(resident->task);
    free(resident);
}

void bpf_forget_memory(struct bpf_source *source, const struct process *process)
{
    struct resident *resident = map_pointer(&source->residents, process->id);
    if (!resident)
        return;
    source->memory.bytes -= resident->summed.bytes;
    source->memory.threads -= resident->summed.threads;
    map_remove(&source->residents, process->id);
    destroy(resident);
}

void bpf_forget_all_memory(struct bpf_source *source)
{
    MAP_FOREACH (entry, &source->residents)
        destroy(entry->pointer);
    map_free(&source->residents);
    source->memory = (struct memory_sum){0};
}

void bpf_read_memory_baselines(struct bpf_source *source)
{
    struct map done = {0};
    bpf_forget_all_memory(source);
    struct account_filter filter = bpf_candidates(source);
    filter.one_of_each_process = scope_is_machine(&source->base.context->scope);
    account_list candidates = bpf_list_in_target(source, &filter);
    VEC_FOREACH (candidate, &candidates) {
        struct account *account = *candidate;
        if (map_find(&done, account->last.pid))
            continue;
        account->in_scope = bpf_task_in_scope(source, account);
        if (!account->in_scope)
            continue;
        map_insert(&done, account->last.pid, NULL);
        struct resident *resident = read_through(source, account);
        /* A command that is held before its exec has a copy of our memory, not yet its own. */
        if (source->base.context->command_held)
            resident->bytes = 0;
        resident->shown_bytes = resident->bytes;
        resident->joined = false;
        sum_up(source, resident);
    }
    map_free(&done);
    vec_free(&candidates);
}

typedef VEC(struct resident *) resident_list;

/* Returns whether that was all of them. */
static bool renew_some(struct bpf_source *source, resident_list *read)
{
    const struct map *residents = &source->residents;
    bool all = residents->count <= MOST_RENEWED_TOGETHER;
    for (size_t left = all ? residents->count : RENEWED_IN_TURN; left > 0; left--) {
        const struct map_entry *entry = map_scan(residents, source->next_resident);
        entry = entry ? entry : map_scan(residents, 0);
        source->next_resident = (size_t)(entry - residents->entries) + 1;
        struct resident *resident = *vec_push(read, entry->pointer);
        if (resident->bytes)
            read_bytes(source, resident);
    }
    return all;
}

static void set_memory(struct frame *frame, struct row *row, struct cell bytes, struct cell change)
{
    row_set(frame, row, FIELD_RSS_BYTES, bytes);
    row_set(frame, row, FIELD_RSS_CHANGE_BYTES, change);
}

static void set_total(const struct bpf_source *source, struct frame *frame, uint64_t growth,
                      bool fresh)
{
    bool whole = source->sees_all || source->findings.pid_level ||
                 scope_is_named(&source->base.context->scope);
    enum quality quality = whole && fresh ? QUALITY_EXACT : QUALITY_ESTIMATED;
    task_fields_set_total_memory(frame, (struct cell){source->memory.bytes, quality},
                                 (struct cell){growth, quality}, source->residents.count);
    row_set(frame, &frame->total, FIELD_THREADS,
            (struct cell){source->memory.threads, whole ? QUALITY_EXACT : QUALITY_ESTIMATED});
}

void bpf_add_memory(struct bpf_source *source, struct frame *frame)
{
    resident_list read = {0}; /* first one for each row, or NULL */
    for (size_t i = 0; i < source->by_row.count; i++) {
        struct account *account = source->by_row.items[i];
        /* No report tells what reclaim has taken from a sleeper. */
        if (account && !frame->tasks.items[i].row.cpu_ns.value)
            account->memory_changed = true;
        vec_push(&read, account ? read_through(source, account) : NULL);
    }
    bool fresh = renew_some(source, &read);
    for (size_t i = 0; i < source->by_row.count && i < read.count; i++) {
        const struct resident *resident = read.items[i];
        if (!resident || (resident->stale && resident->round != source->round))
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
        growth += sum_up(source, resident);
        resident->joined = false;
        if (i < source->by_row.count)
            resident->shown_bytes = resident->bytes;
        if (resident->task->process->exited)
            vec_push(&ended, task_retain(resident->task));
    }
    VEC_FOREACH (task, &ended)
        bpf_forget_memory(source, (*task)->process);
    task_list_free(&ended);
    vec_free(&read);
    if (!source->some_cpus_only)
        set_total(source, frame, growth, fresh);
}
