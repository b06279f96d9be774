/*
 * What is being counted. Each event has a slot, which stays its own while others come and go, and
 * says which sources supply its task rows and its total.
 */
#pragma once

#include "event/event.h"
#include "model/frame.h"

enum {
    SLOT_CPU,
    SLOT_SYSTEM,
    SLOT_FIRST_EVENT,
    SLOT_LIMIT = SLOT_FIRST_EVENT + FRAME_EVENT_LIMIT,
};

enum provider {
    FROM_NOWHERE = 0,
    FROM_GROUP = 1 << 0,   /* each CPU's pinned group, split at context switches */
    FROM_CPUS = 1 << 1,    /* per-CPU counters outside that group: no task rows */
    FROM_THREADS = 1 << 2, /* rows from each thread's counters, totals from inherited ones */
    FROM_PROC = 1 << 3,
    FROM_ROWS = 1 << 4, /* a total that is only the sum of the rows */
};

struct measure {
    bool used;
    bool fresh; /* the sources have yet to open it */
    struct event event;
    unsigned rows_from; /* a set of providers; a thread's own counters go before /proc */
    enum provider total_from;
    enum quality state; /* that of every cell, at best */
    bool user_only;     /* its perf counters leave out the kernel */
    bool partial_total; /* the total covers other tasks than the target's */
    char *why;
    int probe_fd;    /* held while it is fresh: a tracepoint's last close takes 50 ms */
    uint64_t excess; /* by how much the last total was raised to cover its rows */
    double per_s;    /* the last total's rates */
    double per_cpu_s;
};

struct measures {
    struct measure slots[SLOT_LIMIT];
    size_t width; /* no slot from here on has ever been used */
    size_t shown_count;
    size_t shown_slots[FRAME_EVENT_LIMIT];
    struct frame_event shown[FRAME_EVENT_LIMIT];
};

#define MEASURES_FOREACH(slot, measures)                                                           \
    for (size_t slot = 0; slot < (measures)->width; slot++)                                        \
        if ((measures)->slots[slot].used)

/* Starts with CPU time alone. */
void measures_init(struct measures *measures);
void measures_free(struct measures *measures);

/* Frees the slots of events that are not in the list. */
void measures_keep_only(struct measures *measures, const event_list *events);
/* Gives a fresh slot to each event that has none. */
void measures_add(struct measures *measures, const event_list *events);
/* Makes frames show those of the events that have a slot, in this order. */
void measures_show(struct measures *measures, const event_list *events);
/* Brings `shown` up to date with the states of its slots. */
void measures_describe(struct measures *measures);

/* The slot that holds the values of `slot`: a clock event is CPU time under another name. */
size_t measures_values_slot(const struct measures *measures, size_t slot);
bool measures_need(const struct measures *measures, enum provider provider);
const struct measure *measures_find(const struct measures *measures, const struct event *event);

void measure_set_why(struct measure *measure, const char *why);
/* It cannot be counted at all. */
void measure_refuse(struct measure *measure, enum quality state, const char *why);
bool event_part_runs_on(const struct event_part *part, int cpu);
/* The part to open on that CPU, or NULL. */
const struct event_part *event_part_on(const struct event *event, int cpu);
struct perf_event_attr measure_attr(const struct measure *measure, const struct event_part *part);
