/*
 * The counters that the switch hook reads. Each has an index, which is the same among every CPU's
 * events and in every task's reports.
 */
#pragma once

#include "collect/bpf/records.h"
#include "collect/context.h"

/* The slot of an index that no counter has. */
#define NO_COUNTER SLOT_CPU

struct hooked_counters {
    size_t slots[COUNTER_LIMIT];                  /* by index */
    size_t count;                                 /* no index from here on has ever been used */
    struct counter_value coverage[COUNTER_LIMIT]; /* each one's times on all CPUs, as last read */
    uint64_t hardware_read_ns;
};

/* False if every index is taken. */
bool hooked_counters_add(struct hooked_counters *counters, const struct context *context,
                         size_t slot);
/* Frees the indexes of the events that are no longer counted, and returns a bit for each. */
uint32_t hooked_counters_prune(struct hooked_counters *counters, const struct event_table *events);
/* COUNTER_LIMIT if the event has none. */
size_t hooked_counters_index_of(const struct hooked_counters *counters, size_t slot);
bool hooked_counters_any(const struct hooked_counters *counters);
/* Whether the user has chosen any of them. */
bool hooked_counters_were_asked(const struct hooked_counters *counters,
                                const struct event_table *events);

/* What reading them all costs at one switch. */
uint64_t hooked_counters_read_cost_ns(const struct hooked_counters *counters,
                                      const struct event_table *events);
/* A task's count, scaled by its own times or, where it has none, by those of the whole machine. */
struct cell hooked_counters_scale(const struct hooked_counters *counters, size_t index,
                                  struct counter_value change);
/* Merges the mark into each counter's cell. `cells` goes by slot. */
void hooked_counters_mark(const struct hooked_counters *counters, struct cell *cells,
                          struct cell mark);
