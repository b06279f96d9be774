/*
 * What is being counted. Each event has a slot, which stays its own while others come and go, and
 * says which sources supply its task rows and its total.
 */
#pragma once

#include "event/event.h"
#include "model/frame.h"

enum {
    SLOT_CPU,
    SLOT_FIRST_EVENT,
    SLOT_LIMIT = SLOT_FIRST_EVENT + FRAME_EVENT_LIMIT,
};

/* Whose perf counters count an event. One with a role is also in the scheduler's account. */
enum provider {
    FROM_NOWHERE = 0,
    FROM_CPU_GROUP = 1 << 0,    /* each CPU's pinned group, split by the records of switches */
    FROM_CPU_COUNTERS = 1 << 1, /* plain counters on each CPU or device: totals only */
    FROM_THREAD_COUNTERS =
        1 << 2,                /* rows from each thread's counters, totals from inherited ones */
    FROM_SWITCH_HOOK = 1 << 3, /* rows from the BPF program's reads of FROM_CPU_COUNTERS */
    FROM_ROWS = 1 << 4,        /* a total that is only the sum of the rows */
    FROM_UPROBE = 1 << 5,      /* the tally of a call: or usdt: event */
};

struct counted_event {
    bool used;
    bool fresh; /* the sources have yet to open it */
    struct event event;
    enum provider rows_from;
    enum provider total_from;
    enum quality state; /* that of every cell, at best */
    bool user_only;     /* its perf counters leave out the kernel */
    bool partial_total; /* the total covers other tasks than the target's */
    char *why;
    int probe_fd;        /* held while it is fresh: a tracepoint's last close takes 50 ms */
    uint64_t excess;     /* by how much totals were raised to cover their rows */
    bool excess_doubted; /* those rows were estimates, so the total that pays it back is one too */
    double per_s;        /* the last total's rates */
    double per_cpu_s;
};

struct event_table {
    struct counted_event slots[SLOT_LIMIT];
    size_t width; /* no slot from here on has ever been used */
    size_t shown_count;
    size_t shown_slots[FRAME_EVENT_LIMIT];
    struct frame_event shown[FRAME_EVENT_LIMIT];
};

#define SLOTS_FOREACH(slot, events)                                                                \
    for (size_t slot = 0; slot < (events)->width; slot++)                                          \
        if ((events)->slots[slot].used)

/* Starts with CPU time alone. */
void event_table_init(struct event_table *events);
void event_table_free(struct event_table *events);

/* Frees the slots of events that are not in the list. */
void event_table_keep_only(struct event_table *events, const event_list *list);
/* Gives a fresh slot to each event that has none. */
void event_table_add(struct event_table *events, const event_list *list);
/* Makes frames show those of the events that have a slot, in this order. */
void event_table_show(struct event_table *events, const event_list *list);
/* Brings `shown` up to date with the states of its slots. */
void event_table_describe(struct event_table *events);
/* The event as a frame has it. Its text is borrowed. */
struct frame_event counted_event_describe(const struct counted_event *counted);

/* The slot that holds the values of `slot`: a clock event is CPU time under another name. */
size_t event_table_values_slot(const struct event_table *events, size_t slot);
const struct counted_event *event_table_find(const struct event_table *events,
                                             const struct event *event);

void counted_event_set_why(struct counted_event *counted, const char *why);
/* It cannot be counted at all. */
void counted_event_refuse(struct counted_event *counted, enum quality state, const char *why);
bool event_part_runs_on(const struct event_part *part, int cpu);
/* The part to open on that CPU, or NULL. */
const struct event_part *event_part_on(const struct event *event, int cpu);
struct perf_event_attr counted_event_attr(const struct counted_event *counted,
                                          const struct event_part *part);
