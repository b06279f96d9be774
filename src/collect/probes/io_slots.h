/*
 * A task's slots, which hold running totals for the files, pipes and sockets that it used last.
 * A slot's name goes through the ring when it gets a new holder, with the last totals of the old
 * one. If that cannot be sent, the newcomer counts in the slot for the rest of its kind. So memory
 * is fixed and nothing is lost. Only the task itself writes to its slots.
 */
#pragma once

#include "collect/probes/io_objects.h"

#define IO_TRIES 4
#define MORE_IO_TRIES 8
/* A name costs as much as several calls. After a first allowance, a task gets one this often. */
#define FREE_NAMES 4096
#define NS_PER_NAME 20000

#define KNOWN_SOCKETS 8

/* A connected socket keeps its name, so it need not be read again at each call. */
struct known_socket {
    __u64 key;
    __u32 inode, slot;
};

struct task_io {
    __u64 began_ns; /* 0 outside a call */
    __u32 current[IO_SIDES];
    const void *messages; /* of a call that takes several, in user memory */
    __u8 form;
    bool narrow;  /* the call is 32-bit */
    bool peeks;   /* it leaves what it reads in the socket */
    bool changed; /* since the slots were last sent, like the next */
    bool more_changed;
    __u64 walked_ns;
    __u64 names; /* sent since then */
    struct last_destination last_destination;
    struct known_socket sockets[KNOWN_SOCKETS];
    struct io_slots slots;
};

TASK_TABLE(io_table, struct task_io, 1);
/* Most threads use few files, so the large record is made only for one that fills the small. */
TASK_TABLE(io_more, struct more_io_slots, 8);

enum io_hook {
    IO_HOOK_CALL,
    IO_HOOK_URING,
    IO_HOOKS,
};

PER_CPU(io_drafts, struct io_draft, IO_HOOKS);

static __always_inline struct io_draft *io_draft_of(__u32 hook)
{
    return bpf_map_lookup_elem(&io_drafts, &hook);
}

/* NULL for NO_IO_SLOT. */
static __always_inline struct io_slot *io_slot_at(struct task_io *own, __u64 index)
{
    barrier_var(index);
    if (index < FIRST_MORE_SLOT)
        return &own->slots.slots[index];
    if (index >= NO_IO_SLOT)
        return NULL;
    struct more_io_slots *more = find_record(&io_more, bpf_get_current_task());
    if (!more)
        return NULL;
    barrier_var(more); /* or the compiler adds the offset before the test */
    return &more->slots[(index - FIRST_MORE_SLOT) % MORE_IO_SLOTS];
}

/* Call it after writing to the slot, or a walk in between could clear the mark too early. */
static __always_inline void io_note_changed(struct task_io *own, __u64 index)
{
    barrier();
    if (index < FIRST_MORE_SLOT)
        own->changed = true;
    else
        own->more_changed = true;
}

/* The slot that has the key, or NO_IO_SLOT. */
CHECKED_ONCE int io_find_slot(const struct task_io *own, __u64 key)
{
    if (!own)
        return NO_IO_SLOT;
    for (__u64 i = 0; i < IO_TRIES; i++)
        if (own->slots.slots[(key + i) % IO_SLOTS].key == key)
            return (key + i) % IO_SLOTS;
    const struct more_io_slots *more = find_record(&io_more, bpf_get_current_task());
    for (__u64 i = 0; more && i < MORE_IO_TRIES; i++)
        if (more->slots[(key + i) % MORE_IO_SLOTS].key == key)
            return FIRST_MORE_SLOT + (key + i) % MORE_IO_SLOTS;
    return NO_IO_SLOT;
}

static __always_inline bool io_slot_is_in_use(const struct task_io *own, __u64 index)
{
    return own->current[SIDE_READ] == index || own->current[SIDE_WRITE] == index;
}

/* What would be lost by evicting the slot's holder: 0 if it has not been used since the walk. */
CHECKED_ONCE __u64 io_slot_worth(struct task_io *own, __u64 index)
{
    const struct io_slot *slot = own ? io_slot_at(own, index) : NULL;
    if (!slot || io_slot_is_in_use(own, index))
        return (__u64)-1;
    return slot->named_ns <= own->walked_ns ? 0 : 1 + slot->values[IO_CALLS];
}

/* The slot that the key should take, or NO_IO_SLOT. */
CHECKED_ONCE int io_choose_slot(struct task_io *own, __u64 key)
{
    __u64 chosen = NO_IO_SLOT, lowest = (__u64)-1;
    for (__u64 i = 0; i < IO_TRIES + MORE_IO_TRIES && lowest; i++) {
        if (i == IO_TRIES && !make_record(&io_more, bpf_get_current_task()))
            break;
        __u64 index = i < IO_TRIES ? (key + i) % IO_SLOTS
                                   : FIRST_MORE_SLOT + (key + i - IO_TRIES) % MORE_IO_SLOTS;
        __u64 worth = io_slot_worth(own, index);
        if (worth < lowest) {
            lowest = worth;
            chosen = index;
        }
    }
    return (int)chosen;
}

/* The report goes first, so that user space has it before any walk shows the new holder. */
CHECKED_ONCE int io_give_slot(struct task_io *own, struct io_draft *draft, __u64 index)
{
    struct io_slot *slot = own ? io_slot_at(own, index) : NULL;
    if (!slot || !draft)
        return false;
    struct io_name *name = &draft->name;
    __u64 now_ns = bpf_ktime_get_ns();
    __u64 size =
        least((__builtin_offsetof(struct io_name, text) + name->length + 7) & ~7ULL, sizeof *name);
    name->report = (struct report){REPORT_IO_NAME, size, bpf_get_current_task(), now_ns};
    name->evicted = *slot;
    name->named_ns = now_ns > slot->named_ns ? now_ns : slot->named_ns + 1;
    name->slot = index;
    if (!send(NULL, name, size))
        return false;
    __builtin_memset(slot->values, 0, sizeof slot->values);
    barrier();
    slot->key = draft->key;
    slot->named_ns = name->named_ns;
    own->names++;
    return true;
}

/* Most of the ring is kept for the ends of tasks. */
static __always_inline bool io_may_name(const struct task_io *own)
{
    return bpf_ringbuf_query(&ring, BPF_RB_AVAIL_DATA) < RING_BYTES / 2 &&
           (own->names < FREE_NAMES ||
            (own->names - FREE_NAMES) * NS_PER_NAME < bpf_ktime_get_ns() - own->walked_ns);
}

/* Whether that one of the first slots has the key, and has been named since the last walk. */
static __always_inline bool io_is_ready(const struct task_io *own, __u64 index, __u64 key)
{
    const struct io_slot *slot = &own->slots.slots[index % IO_SLOTS];
    return slot->key == key && slot->named_ns > own->walked_ns;
}

/*
 * The slot for the draft's file. Its name is sent again after each walk: a folder may have been
 * renamed, and user space drops the reports of a task that it does not know yet.
 */
static __always_inline __u32 io_slot_of_draft(struct task_io *own, struct io_draft *draft)
{
    if (io_is_ready(own, draft->key, draft->key))
        return draft->key % IO_SLOTS;
    __u64 index = (__u32)io_find_slot(own, draft->key);
    if (index != NO_IO_SLOT && io_slot_worth(own, index))
        return index;
    if (io_may_name(own)) {
        if (draft->name.form == NAME_PATH_END)
            write_path(draft);
        __u64 chosen = index != NO_IO_SLOT ? index : (__u32)io_choose_slot(own, draft->key);
        if (io_give_slot(own, draft, chosen))
            return chosen;
    }
    return index != NO_IO_SLOT ? index : FIRST_REST_SLOT + draft->name.kind;
}

static __always_inline __u32 io_slot_of(struct task_io *own, struct io_draft *draft,
                                        struct file___probe *address)
{
    struct open_file file;
    read_file(draft, address, &file);
    struct known_socket *known = &own->sockets[file.number % KNOWN_SOCKETS];
    if (file.type == S_IFSOCK && known->inode == file.number &&
        io_is_ready(own, known->slot, known->key))
        return known->slot % IO_SLOTS;
    draft->name.length = 0;
    draft->lasts = false;
    if (file.type == S_IFSOCK)
        identify_socket(draft, address, file.number, &own->last_destination);
    else
        identify_file(draft, &file);
    __u32 index = io_slot_of_draft(own, draft);
    if (draft->lasts && index < IO_SLOTS)
        *known = (struct known_socket){draft->key, file.number, index};
    return index;
}

static __always_inline void io_count(struct task_io *own, __u64 index, enum io_part part,
                                     __u64 amount)
{
    struct io_slot *slot = io_slot_at(own, index);
    if (!slot)
        return;
    slot->values[part] += amount;
    io_note_changed(own, index);
}

/* NULL if there is no memory for it. */
static __always_inline struct task_io *io_of_current_task(void)
{
    struct task_io *own = make_record(&io_table, bpf_get_current_task());
    if (!own) {
        note_miss(MISS_OF_PROBE + PROBE_IO);
        return NULL;
    }
    if (!own->walked_ns)
        own->walked_ns = bpf_ktime_get_ns() - 1;
    if (!own->began_ns)
        own->current[SIDE_READ] = own->current[SIDE_WRITE] = NO_IO_SLOT;
    return own;
}
