/*
 * Plain counters on one thread or one CPU, read as deltas and scaled where they were multiplexed.
 * Software events share one group, so that one read gives them all; a hardware event has a group
 * of its own unless it must run beside others.
 */
#pragma once

#include "collect/context.h"
#include "collect/interval.h"
#include "os/perf.h"

struct counter_place {
    pid_t tid; /* -1 for every task on `cpu` */
    int cpu;   /* -1 for wherever `tid` runs */
    enum {
        INHERIT_NONE,
        INHERIT_THREADS,
        INHERIT_ALL
    } inherit;
    bool in_interrupts; /* its tracepoints count only there, instead of only in tasks */
};

struct counter {
    int fd;
    size_t slot; /* SLOT_LIMIT once it is no longer wanted */
    uint64_t count;
};

struct counter_group {
    VEC(struct counter) counters; /* the leader first */
    bool partial;                 /* it counts on one type of core only */
    bool unread;                  /* the last read failed, so the next one is only a baseline */
    uint64_t enabled_ns, running_ns;
};

struct counter_set {
    struct counter_place place;
    VEC(struct counter_group) groups;
    unsigned repairs;
};

typedef VEC(size_t) slot_list;

/*
 * Opens the events of these slots, disabled or not. Returns 0 or the first -errno; the events of
 * a group that failed then read as not counted.
 */
int counter_set_add(struct counter_set *set, const struct perf_port *port,
                    const struct event_table *events, const slot_list *slots, bool enabled);
/* Lets go of the events whose slots have been freed. */
void counter_set_prune(struct counter_set *set, const struct perf_port *port,
                       const struct event_table *events);
/* Whether a group has failed, and has not been tried again too often. */
bool counter_set_needs_repair(const struct counter_set *set);
/* Opens such groups again, enabled. */
void counter_set_repair(struct counter_set *set, const struct perf_port *port,
                        const struct event_table *events);
void counter_set_close(struct counter_set *set, const struct perf_port *port);
void counter_set_enable(struct counter_set *set, const struct perf_port *port, bool enabled);

struct counter_reading {
    struct cell cells[SLOT_LIMIT];
    uint64_t enabled_ns[SLOT_LIMIT];
    uint64_t running_ns[SLOT_LIMIT];
    bool present[SLOT_LIMIT];
    bool active; /* something was counted or may have been, or a counter's clock moved */
};

/* What was counted since the last read. Only slots below the events' width are set. */
void counter_set_read(struct counter_set *set, const struct perf_port *port,
                      const struct event_table *events, struct counter_reading *reading);
/*
 * The same for a CPU's set at the interval's end, which is now. Returns whether its counters have
 * stalled, as they do once the CPU has been offline.
 */
bool counter_set_read_cpu(struct counter_set *set, const struct context *context,
                          const struct interval *interval, struct counter_reading *reading);
/* Adds the reading to `cells`, and its times to the interval's coverage. */
void counter_reading_add(const struct counter_reading *reading, struct interval *interval,
                         struct cell *cells);
