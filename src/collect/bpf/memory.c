/* The resident memory of each process in the target, and of them all. */
#include "base/mem.h"
#include "collect/bpf/state.h"

/* Reclaim shrinks a process that does nothing, so about this many are read again in each round. */
#define UNCHANGED_RENEWED 128

struct resident {
    struct task *task; /* any thread, with the next two to find it in the kernel */
    uint64_t address, born_ns;
    uint64_t bytes;
    uint64_t summed_bytes, shown_bytes; /* when the total last had it, and a row */
    uint64_t round;                     /* in which it was last read */
    uint64_t confirmed_round;           /* in which it had a row, so that its mark was looked at */
    bool stale;
    bool joined; /* it came into the target, with memory of unknown size */
};

static bool read_bytes(const struct bpf_source *source, struct resident *resident)
{
    uint64_t bytes;
    if (!program_read_memory(source->program, resident->address, resident->born_ns, &bytes))
        return false;
    resident->bytes = bytes;
    resident->round = source->round;
    resident->stale = false;
    return true;
}

static bool has_turn(const struct bpf_source *source, const struct resident *resident)
{
    uint64_t turns = source->residents.count / UNCHANGED_RENEWED + 1;
    return (resident->born_ns / NS_PER_US + source->round) % turns == 0;
}

static struct resident *read_through(struct bpf_source *source, struct account *account)
{
    const struct process *process = account->task->process;
    struct map_entry *entry = map_insert(&source->residents, process->id, NULL);
    struct resident *resident = entry->pointer;
    if (!resident) {
        resident = entry->pointer = mem_zeroed(1, sizeof *resident);
        resident->task = task_retain(account->task);
        resident->joined = account->last.born_ns < source->round_starts[1];
        account->memory_changed = true;
    }
    bool changed = account->memory_changed;
    account->memory_changed = false;
    resident->stale |= changed;
    resident->confirmed_round = source->round;
    if (resident->round == source->round || account->exited_ns)
        return resident;
    resident->address = account->last.report.task;
    resident->born_ns = account->last.born_ns;
    resident->stale &= !(account->last.flags & TOTALS_KERNEL_THREAD);
    if (resident->stale || (resident->bytes && has_turn(source, resident)))
        read_bytes(source, resident);
    return resident;
}

static void destroy(struct resident *resident)
{
    if (resident)
        task_release(resident->task);
    free(resident);
}

void bpf_forget_memory(struct bpf_source *source, const struct process *process)
{
    destroy(map_pointer(&source->residents, process->id));
    map_remove(&source->residents, process->id);
}

void bpf_forget_all_memory(struct bpf_source *source)
{
    MAP_FOREACH (entry, &source->residents)
        destroy(entry->pointer);
    map_free(&source->residents);
}

void bpf_read_memory_baselines(struct bpf_source *source)
{
    struct map done = {0};
    bpf_forget_all_memory(source);
    MAP_FOREACH (entry, &source->accounts.by_address) {
        struct account *account = entry->pointer;
        if (account->exited_ns || map_find(&done, account->last.pid) ||
            !(account->in_scope = bpf_task_in_scope(source, account)))
            continue;
        map_insert(&done, account->last.pid, NULL);
        struct resident *resident = read_through(source, account);
        /* A command that is held before its exec has a copy of our memory, not yet its own. */
        bool held = source->base.context->command_held;
        resident->summed_bytes = resident->shown_bytes = held ? 0 : resident->bytes;
        resident->joined = false;
        resident->confirmed_round = 0;
    }
    map_free(&done);
}

static void set_memory(struct frame *frame, struct row *row, struct cell bytes, struct cell change)
{
    row_set(frame, row, FIELD_RSS_BYTES, bytes);
    row_set(frame, row, FIELD_RSS_CHANGE_BYTES, change);
}

static void add_total(struct bpf_source *source, struct frame *frame)
{
    const struct context *context = source->base.context;
    bool whole = source->sees_all || scope_is_named(&context->scope) || source->findings.pid_level;
    struct cell threads = {0, whole ? QUALITY_EXACT : QUALITY_ESTIMATED};
    struct cell bytes = threads, change = threads;
    task_list ended = {0};
    MAP_FOREACH (entry, &source->residents) {
        struct resident *resident = entry->pointer;
        const struct process *process = resident->task->process;
        if (process->exited) {
            resident->bytes = 0;
            vec_push(&ended, task_retain(resident->task));
        } else if (resident->confirmed_round != source->round && resident->bytes &&
                   (!has_turn(source, resident) || !read_bytes(source, resident))) {
            bytes.quality = change.quality = QUALITY_ESTIMATED;
        }
        bytes.value += resident->bytes;
        change.value += resident->joined ? 0 : resident->bytes - resident->summed_bytes;
        threads.value += process->thread_count;
        resident->summed_bytes = resident->bytes;
        if (resident->confirmed_round == source->round)
            resident->shown_bytes = resident->bytes;
        resident->joined = false;
    }
    VEC_FOREACH (task, &ended)
        bpf_forget_memory(source, (*task)->process);
    task_list_free(&ended);
    if (target_names_cpus(context->scope.target))
        return;
    set_memory(frame, &frame->total, bytes, change);
    row_set(frame, &frame->total, FIELD_THREADS, threads);
}

void bpf_add_memory(struct bpf_source *source, struct frame *frame)
{
    for (size_t i = 0; i < source->by_row.count; i++) {
        struct account *account = source->by_row.items[i];
        struct row *row = &frame->tasks.items[i].row;
        if (!account)
            continue;
        struct resident *resident = read_through(source, account);
        bool exited = account->task->process->exited;
        /* A thread that has ended cannot lead to its process's memory; an earlier one may. */
        if (!exited && resident->stale && resident->round != source->round &&
            !read_bytes(source, resident))
            continue;
        resident->bytes = exited ? 0 : resident->bytes;
        struct cell change = {resident->bytes - resident->shown_bytes, QUALITY_EXACT};
        set_memory(frame, row, (struct cell){resident->bytes, QUALITY_EXACT},
                   resident->joined ? CELL_GAP : change);
    }
    add_total(source, frame);
}
