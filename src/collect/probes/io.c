/* Turns the kernel's slots for a task into what it read and wrote in one interval. */
#include <string.h>

#include "base/mem.h"
#include "base/text.h"
#include "collect/probes/call_names.h"
#include "collect/probes/io_names.h"
#include "collect/probes/io_records.h"
#include "collect/probes/probe.h"
#include "collect/probes/tallies.h"

/* See docs/reference/performance.md. */
#define COST_OF_IO_CALL_NS 500
/* The names that a full breakdown has pooled stay in its arena, so it is copied to a new one. */
#define MOST_ARENA_BYTES (256 << 10)

/* What a slot of the kernel stands for. */
struct holder {
    uint64_t named_ns;
    enum io_kind kind;
    char *name; /* NULL if its report was dropped */
    uint64_t counted[IO_PARTS];
    uint64_t reported_ns; /* `counted` also has the time of a call in progress */
};

struct disk_tally {
    char *name;
    uint64_t bytes[2][IO_SIDES]; /* BEFORE and NOW */
};

struct io_state {
    struct holder first[FIRST_MORE_SLOT];
    struct holder *more; /* MORE_IO_SLOTS of them, or NULL */
    /* One that a walk showed to be gone before the report of its eviction was taken. */
    struct holder displaced;
    struct io_in_progress progress;
    struct disk_tally *disks; /* DISK_SLOTS of them, or NULL */
    struct breakdown *used;   /* in this interval */
    struct arena arena;
    size_t compacted_bytes; /* of the arena, when it was last copied */
};

static const struct key_layout *const layout = &field_table[FIELD_IO].key;

static struct io_call call_of_name(const char *name)
{
    static const struct {
        const char *names;
        struct io_call call;
    } calls[] = {
        {"read. readv. pread64. preadv. preadv2.", {FORM_BYTES, {1, 0}, 0}},
        {"write. writev. pwrite64. pwritev. pwritev2. send.", {FORM_BYTES, {0, 1}, 0}},
        {"recv. recvfrom.", {FORM_BYTES, {1, 0}, 4}},
        {"recvmsg.", {FORM_BYTES, {1, 0}, 3}},
        {"recvmmsg", {FORM_MESSAGES, {1, 0}, 4}},
        {"sendto.", {FORM_SENDTO, {0, 1}, 0}},
        {"sendmsg.", {FORM_SENDMSG, {0, 1}, 0}},
        {"sendmmsg.", {FORM_MESSAGES, {0, 1}, 0}},
        {"sendfile", {FORM_BYTES, {2, 1}, 0}},
        {"splice. copy_file_range.", {FORM_BYTES, {1, 3}, 0}},
        {"tee.", {FORM_BYTES, {1, 2}, 0}},
        {"vmsplice.", {FORM_VMSPLICE, {1, 1}, 0}},
        {"fsync. fdatasync. sync_file_range syncfs.", {FORM_SYNC, {0, 1}, 0}},
        {"socketcall.", {FORM_SOCKETCALL, {0, 0}, 0}},
    };
    for (size_t i = 0; i < ARRAY_COUNT(calls); i++)
        if (text_matches_words(name, calls[i].names))
            return calls[i].call;
    return (struct io_call){0};
}

static void configure(void *opaque)
{
    static const char *const socket_calls[] = {
        [9] = "send",     [10] = "recv",    [11] = "sendto",   [12] = "recvfrom",
        [16] = "sendmsg", [17] = "recvmsg", [19] = "recvmmsg", [20] = "sendmmsg"};
    struct io_settings *settings = opaque;
    char spare[CALL_NAME_SIZE];
    for (uint32_t narrow = 0; narrow < 2; narrow++)
        for (uint32_t number = 0; number < IO_CALL_LIMIT; number++)
            settings->calls[narrow][number] =
                call_of_name(call_name(number | narrow * KEY_32_BIT, spare));
    for (size_t i = 0; i < ARRAY_COUNT(socket_calls); i++)
        if (socket_calls[i])
            settings->socket_calls[i] = call_of_name(socket_calls[i]);
}

static struct holder *holder_at(struct io_state *state, size_t slot)
{
    if (slot < FIRST_MORE_SLOT)
        return &state->first[slot];
    state->more = state->more ? state->more : mem_zeroed(MORE_IO_SLOTS, sizeof *state->more);
    return &state->more[slot - FIRST_MORE_SLOT];
}

static void compact(struct io_state *state)
{
    struct arena old = state->arena;
    const struct breakdown *used = state->used;
    state->arena = (struct arena){0};
    state->used = NULL;
    for (size_t i = 0; i < breakdown_count(used); i++)
        state->used = breakdown_add(state->used, &state->arena, layout, &used->entries[i]);
    arena_free(&old);
    state->compacted_bytes = state->arena.total_bytes;
}

#define KEY_OF_HOLDER(holder)                                                                      \
    KEY_OF({.text = io_kind_word((holder)->kind)},                                                 \
           {.text = (holder)->name ? (holder)->name : KEY_REST_TEXT})

/* Adds what the slot has gained to the interval. */
static void count(struct io_state *state, struct holder *holder, const struct io_slot *slot)
{
    struct breakdown_entry entry = {.key = KEY_OF_HOLDER(holder)};
    bool gained = false;
    for (enum io_part part = 0; part < IO_PARTS; part++) {
        entry.values[part] = u64_excess(slot->values[part], holder->counted[part]);
        holder->counted[part] += entry.values[part];
        gained |= entry.values[part] > 0;
    }
    holder->reported_ns = slot->values[IO_NS];
    if (gained)
        state->used = breakdown_add(state->used, &state->arena, layout, &entry);
    if (state->arena.total_bytes > 2 * state->compacted_bytes + MOST_ARENA_BYTES)
        compact(state);
}

static void replace_holder(struct io_state *state, struct holder *holder, uint64_t named_ns)
{
    free(state->displaced.name);
    state->displaced = *holder;
    *holder = (struct holder){.named_ns = named_ns, .kind = IO_OTHER};
}

static void take_name(struct io_state *state, const struct io_name *name)
{
    struct holder *holder = holder_at(state, name->slot);
    if (name->evicted.named_ns > holder->named_ns)
        replace_holder(state, holder, name->evicted.named_ns);
    if (name->evicted.named_ns == holder->named_ns)
        count(state, holder, &name->evicted);
    else if (name->evicted.named_ns == state->displaced.named_ns)
        count(state, &state->displaced, &name->evicted);
    if (name->named_ns > holder->named_ns)
        replace_holder(state, holder, name->named_ns);
    if (name->named_ns == holder->named_ns && !holder->name) {
        holder->kind = name->kind;
        holder->name = io_name_text(name);
    }
}

static void take_slots(struct io_state *state, const struct report *report, size_t first,
                       const struct io_slot *slots, size_t slot_count)
{
    for (size_t i = 0; i < slot_count; i++) {
        struct holder *holder = holder_at(state, first + i);
        /* A holder that came during the walk belongs to the next interval, as its name does. */
        if (slots[i].named_ns > holder->named_ns && slots[i].named_ns < report->time_ns)
            replace_holder(state, holder, slots[i].named_ns);
        if (first + i >= FIRST_REST_SLOT && first + i < FIRST_MORE_SLOT)
            holder->kind = (enum io_kind)(first + i - FIRST_REST_SLOT);
        if (slots[i].named_ns == holder->named_ns)
            count(state, holder, &slots[i]);
    }
}

static void take_disks(struct io_state *state, const struct task_disks *disks)
{
    state->disks = state->disks ? state->disks : mem_zeroed(DISK_SLOTS, sizeof *state->disks);
    for (size_t i = 0; i < DISK_SLOTS && (i == 0 || disks->slots[i].key); i++) {
        struct disk_tally *disk = &state->disks[i];
        disk->name = disk->name ? disk->name : io_disk_name(&disks->slots[i]);
        for (enum io_side side = 0; side < IO_SIDES; side++) {
            uint64_t bytes = disks->slots[i].bytes[side];
            if (side == SIDE_WRITE && i == disks->last_dirtied)
                bytes += u64_excess(disks->write_bytes, disks->assigned[side]);
            disk->bytes[NOW][side] = u64_max(bytes, disk->bytes[NOW][side]);
        }
    }
}

static void take(void *opaque, const struct report *report)
{
    struct io_state *state = opaque;
    if (report->kind == REPORT_IO_NAME) {
        take_name(state, (const struct io_name *)report);
    } else if (report->kind == REPORT_IO_SLOTS && report->size == sizeof(struct io_slots)) {
        take_slots(state, report, 0, ((const struct io_slots *)report)->slots, FIRST_MORE_SLOT);
    } else if (report->kind == REPORT_IO_SLOTS) {
        take_slots(state, report, FIRST_MORE_SLOT, ((const struct more_io_slots *)report)->slots,
                   MORE_IO_SLOTS);
    } else if (report->kind == REPORT_IO_IN_PROGRESS) {
        state->progress = *(const struct io_in_progress *)report;
    } else {
        take_disks(state, (const struct task_disks *)report);
    }
}

/* Only a task with a row is given the time of its call so far; else that waits for a later row. */
static void count_call_in_progress(struct io_state *state)
{
    const struct io_in_progress *progress = &state->progress;
    for (enum io_side side = 0; progress->began_ns && side < IO_SIDES; side++) {
        if (progress->slots[side] >= NO_IO_SLOT)
            continue;
        struct holder *holder = holder_at(state, progress->slots[side]);
        uint64_t ended_ns = holder->reported_ns;
        struct io_slot so_far = {
            .values[IO_NS] = ended_ns + u64_excess(progress->report.time_ns, progress->began_ns)};
        count(state, holder, &so_far);
        holder->reported_ns = ended_ns;
    }
}

static void add_disks(const struct io_state *state, struct frame *frame, struct row *row)
{
    for (size_t i = 0; state->disks && i < DISK_SLOTS && state->disks[i].name; i++) {
        const struct disk_tally *disk = &state->disks[i];
        uint64_t bytes[IO_SIDES];
        for (enum io_side side = 0; side < IO_SIDES; side++)
            bytes[side] = disk->bytes[NOW][side] - disk->bytes[BEFORE][side];
        if (bytes[SIDE_READ] || bytes[SIDE_WRITE])
            row_add_entry(frame, row, FIELD_DISK_IO, KEY_TEXT(disk->name), bytes);
    }
}

static void add_fields(const void *opaque, const struct probed_task *task, struct frame *frame,
                       struct row *row)
{
    struct io_state *state = (struct io_state *)opaque;
    row_set(frame, row, FIELD_IO,
            (struct cell){0, task->kernel->knows_calls ? task->reports : QUALITY_UNSUPPORTED});
    row_set(frame, row, FIELD_DISK_IO,
            (struct cell){0, task->kernel->knows_io ? task->reports : QUALITY_UNSUPPORTED});
    if (!state)
        return;
    count_call_in_progress(state);
    for (size_t i = 0; i < breakdown_count(state->used); i++)
        row_add_entry(frame, row, FIELD_IO, state->used->entries[i].key,
                      state->used->entries[i].values);
    add_disks(state, frame, row);
}

static uint64_t cost_ns(const void *state)
{
    return breakdown_total(((const struct io_state *)state)->used, IO_CALLS) * COST_OF_IO_CALL_NS;
}

static void roll(void *opaque)
{
    struct io_state *state = opaque;
    arena_free(&state->arena);
    state->used = NULL;
    state->compacted_bytes = 0;
    state->progress.began_ns = 0;
    for (size_t i = 0; state->disks && i < DISK_SLOTS; i++)
        memcpy(state->disks[i].bytes[BEFORE], state->disks[i].bytes[NOW],
               sizeof state->disks[i].bytes[NOW]);
}

static void release(void *opaque)
{
    struct io_state *state = opaque;
    for (size_t i = 0; i < (state->more ? NO_IO_SLOT : FIRST_MORE_SLOT); i++)
        free(holder_at(state, i)->name);
    for (size_t i = 0; state->disks && i < DISK_SLOTS; i++)
        free(state->disks[i].name);
    free(state->displaced.name);
    free(state->more);
    free(state->disks);
    arena_free(&state->arena);
}

const struct bpf_probe io_bpf_probe = {
    .state_size = sizeof(struct io_state),
    .settings_name = "io_settings",
    .configure = configure,
    .take = take,
    .add_fields = add_fields,
    .cost_ns = cost_ns,
    .roll = roll,
    .release = release,
};
