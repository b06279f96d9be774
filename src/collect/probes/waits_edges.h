/*
 * In the BPF program: a task's waits since its last report, by their cause. The table has a fixed
 * size, since the scheduler's hooks fill it. When it is full, the edges with the least time join a
 * group of all whose process has the same name.
 */
#pragma once

#include "collect/bpf/kernel/totals.h"
#include "collect/probes/kernel_types.h"
#include "collect/probes/waits_records.h"

#define YOUNG_NS 1000000000

/* Slots that all CPUs share without a lock. A slot goes to whoever wrote it last. */
#define SHARED_TABLE(name, value_type, count)                                                      \
    struct {                                                                                       \
        __uint(type, BPF_MAP_TYPE_ARRAY);                                                          \
        __uint(max_entries, count);                                                                \
        __type(key, __u32);                                                                        \
        __type(value, value_type);                                                                 \
    } name SEC(".maps")

/* Enough to name a task after it has been freed. */
struct task_note {
    __u64 address;  /* 0 for no task */
    __u64 born_ns;  /* of its process, like the name */
    __u32 pid, tid; /* in the first pid namespace */
    union name name;
};

/* What a wait was for. */
struct cause {
    struct task_note task;
    union what what;
    __u16 number;
    __u8 via;
    __u8 flags;
    __u32 tag; /* tells causes apart, and is never 0 */
};

struct edge_table {
    __u32 tags[EDGE_SLOTS];
    __u32 retried_tag; /* gives `retried_slot` */
    __u64 floor;       /* no single edge has a lower rank */
    bool sent;         /* only the task's own hooks write the rest, so they clear it */
    struct edges edges;
};

/* A cause's share of one wait. */
struct charge {
    __u64 ns, blocked_ns;
    __u64 now_ns; /* on the scheduler's clock */
    __u32 flags;
    __u64 retried_ns; /* as in struct edges */
};

static __always_inline __u64 mix(__u64 hash, __u64 word)
{
    hash = (hash ^ word) * 0x9e3779b97f4a7c15;
    return hash ^ hash >> 32;
}

static __always_inline void note_task(struct task_note *to, struct task_struct *task)
{
    struct task_struct *leader = task->group_leader;
    const __u64 *words = (const __u64 *)leader->comm;
    *to = (struct task_note){(__u64)task, leader->start_time, task->tgid, task->pid,
                             .name.words = {words[0], words[1]}};
}

static __always_inline void set_tag(struct cause *cause)
{
    __u64 kind = cause->number | cause->via << 16 | (__u64)(cause->flags & EDGE_WHAT) << 24;
    __u64 hash = mix(kind | (__u64)cause->task.tid << 32, cause->task.name.words[0]);
    cause->tag = mix(mix(hash, cause->what.words[0]), cause->what.words[1]) | 1;
}

static __always_inline __u32 pid_of_process(struct task_struct *task)
{
    return facts.pid_level ? number_of((__u64)BPF_CORE_READ(task, group_leader, thread_pid))
                           : BPF_CORE_READ(task, tgid);
}

/* A young process may be gone by the next reading, so its ancestors are noted too. */
CHECKED_ONCE int draft_edge(struct edge *edge, const struct cause *cause,
                            const struct charge *charge)
{
    if (!edge || !cause || !charge)
        return 0;
    const struct task_note *note = &cause->task;
    *edge = (struct edge){.peer = {note->pid, note->tid, .name = note->name},
                          .what = cause->what,
                          .number = cause->number,
                          .via = cause->via,
                          .flags = cause->flags | charge->flags,
                          .count = 1,
                          .blocked_ns = charge->blocked_ns,
                          .ns = charge->ns};
    bool young = charge->now_ns - facts.scheduler_lead_ns < note->born_ns + YOUNG_NS;
    edge->flags |= young ? 0 : EDGE_LONG_LIVED;
    if (!note->address || (!young && !facts.pid_level))
        return 0;
    struct task_struct *task = (struct task_struct *)note->address;
    bool lives = BPF_CORE_READ(task, pid) == (int)note->tid;
    if (facts.pid_level) {
        edge->peer.pid = lives ? pid_of_process(task) : 0;
        edge->peer.tid = lives ? number_of((__u64)BPF_CORE_READ(task, thread_pid)) : 0;
    }
    for (int i = 0; lives && young && i < ANCESTOR_LIMIT; i++) {
        task = BPF_CORE_READ(task, real_parent);
        edge->peer.ancestors[i] = pid_of_process(task);
    }
    return 0;
}

/* -1 if there is none. */
CHECKED_ONCE int find_tag(const struct edge_table *table, __u32 tag)
{
    if (!table)
        return -1;
    __u64 count = table->edges.count;
    for (__u32 i = 0; i < EDGE_SLOTS && i < count; i++)
        if (table->tags[i] == tag)
            return i;
    return -1;
}

/* A crowd of rivals must not take the single slots of sleeps, however short those are. */
static __always_inline __u64 rank_of(const struct edge *edge)
{
    __u64 is_sleep = (__u64)(VIA_CPU - edge->via + 0xff) >> 8;
    return edge->ns | is_sleep << 56;
}

/* Of the single edges, or of the groups. Either part is full. */
CHECKED_ONCE int find_smallest(const struct edge_table *table, __u32 of_groups)
{
    if (!table)
        return -1;
    const struct edge *items = table->edges.items;
    /* With its slot in the last bits. Without branches, the verifier has one path to check. */
    __s64 smallest = ~0ULL >> 1;
    for (__u32 i = 0; i < EDGE_SLOTS; i++) {
        if ((i >= SINGLE_EDGE_SLOTS) != (of_groups != 0))
            continue;
        __s64 lead = (__s64)((of_groups ? items[i].ns : rank_of(&items[i])) << 5 | i) - smallest;
        __s64 sign = lead >> 63;
        barrier_var(sign);
        smallest += lead & sign;
    }
    return smallest & 31;
}

static __always_inline __u32 if_same(__u32 a, __u32 b)
{
    return a & -(__u32)(((__u64)(a ^ b) - 1) >> 63);
}

static __always_inline struct edge *edge_at(struct edge_table *table, __u64 slot)
{
    barrier_var(slot);
    if (slot >= EDGE_SLOTS)
        return NULL;
    barrier_var(slot); /* or the compiler works the address out before the test */
    return &table->edges.items[slot];
}

CHECKED_ONCE int put_edge(struct edge_table *table, __u64 slot, const struct edge *edge, __u32 tag)
{
    if (!table || !edge || slot >= EDGE_SLOTS)
        return 0;
    table->edges.items[slot] = *edge;
    table->tags[slot] = tag;
    if (slot == table->edges.count)
        table->edges.count++;
    return 0;
}

/* Time that finds no room even here is left out, and user space takes it for unknown. */
CHECKED_ONCE int add_to_group(struct edge_table *table, const struct edge *edge)
{
    if (!table || !edge)
        return 0;
    __u32 tag = mix(mix(edge->number | edge->via << 16, edge->peer.name.words[0]),
                    edge->peer.name.words[1]) &
                ~1;
    struct edge *group = edge_at(table, find_tag(table, tag));
    if (!group) {
        __u64 slot = table->edges.count < EDGE_SLOTS ? table->edges.count : find_smallest(table, 1);
        group = edge_at(table, slot);
        if (slot == table->edges.count || (group && group->ns < edge->ns))
            put_edge(table, slot, edge, tag);
        return 0;
    }
    group->peer.pid = if_same(group->peer.pid, edge->peer.pid);
    group->peer.tid = if_same(group->peer.tid, edge->peer.tid);
    for (int i = 0; i < ANCESTOR_LIMIT; i++)
        group->peer.ancestors[i] = if_same(group->peer.ancestors[i], edge->peer.ancestors[i]);
    if ((group->what.words[0] ^ edge->what.words[0]) | (group->what.words[1] ^ edge->what.words[1]))
        group->what = (union what){0};
    group->flags |= edge->flags & (EDGE_LONG_LIVED | EDGE_RESUMED);
    group->count += edge->count;
    group->blocked_ns += edge->blocked_ns;
    group->ns += edge->ns;
    return 0;
}

CHECKED_ONCE int add_new_edge(struct edge_table *table, const struct cause *cause,
                              const struct charge *charge)
{
    if (!table || !cause || !charge)
        return 0;
    struct edge edge = {0};
    draft_edge(&edge, cause, charge);
    if (table->edges.count < SINGLE_EDGE_SLOTS)
        return put_edge(table, table->edges.count, &edge, cause->tag);
    if (rank_of(&edge) > table->floor) {
        int slot = find_smallest(table, 0);
        const struct edge *smallest = edge_at(table, slot);
        if (smallest)
            table->floor = rank_of(smallest);
        if (smallest && rank_of(smallest) < rank_of(&edge)) {
            add_to_group(table, smallest);
            return put_edge(table, slot, &edge, cause->tag);
        }
    }
    return add_to_group(table, &edge);
}

static __always_inline void add_charge(struct edge *edge, const struct charge *charge)
{
    edge->flags |= charge->flags;
    edge->count++;
    edge->blocked_ns += charge->blocked_ns;
    edge->ns += charge->ns;
}

/* Returns the slot in which it found the cause, or 0. */
CHECKED_ONCE int add_edge(struct edge_table *table, const struct cause *cause,
                          const struct charge *charge)
{
    if (!table || !cause || !charge)
        return 0;
    if (table->sent) {
        table->edges.count = table->edges.retried_ns = table->floor = 0;
        table->sent = false;
    }
    __u64 count = table->edges.count;
    for (__u32 i = 0; i < SINGLE_EDGE_SLOTS && i < count; i++) {
        if (table->tags[i] == cause->tag) {
            add_charge(&table->edges.items[i], charge);
            return i;
        }
    }
    return add_new_edge(table, cause, charge);
}

/* The same without a search or a call, where the cause is in the slot of the last time. */
static __always_inline void add_likely_edge(struct edge_table *table, __u8 *last_slot,
                                            const struct cause *cause, const struct charge *charge)
{
    __u64 slot = *last_slot;
    barrier_var(slot);
    if (slot < SINGLE_EDGE_SLOTS && !table->sent && slot < table->edges.count &&
        table->tags[slot] == cause->tag)
        add_charge(&table->edges.items[slot], charge);
    else
        *last_slot = add_edge(table, cause, charge);
}
