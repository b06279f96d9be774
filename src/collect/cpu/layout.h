/*
 * How a CPU's hardware events share its counters: which count all the time, and which take turns.
 * It is found by trial, since only the kernel knows the PMU's rules and who else uses it.
 */
#pragma once

#include "collect/context.h"

/* Bit N stands for slot SLOT_FIRST_EVENT + N. */
typedef uint64_t slot_set;

#define SLOT_SET_FOREACH(slot, set)                                                                \
    for (size_t slot = SLOT_FIRST_EVENT; slot < SLOT_LIMIT; slot++)                                \
        if (slot_set_has(set, slot))

static inline slot_set slot_set_of(size_t slot)
{
    return (slot_set)1 << (slot - SLOT_FIRST_EVENT);
}

static inline bool slot_set_has(slot_set set, size_t slot)
{
    return set & slot_set_of(slot);
}

struct layout {
    slot_set always;
    slot_set turns[FRAME_EVENT_LIMIT];
    size_t turn_count; /* 0, or at least 2 */
    slot_set too_many; /* in a group that is larger than the PMU */
    slot_set crowded;  /* in a group for which others leave too few counters */
    slot_set absent;   /* this kind of core does not have them */
    bool takes_spare;  /* it leaves no counter for anyone else */
};

/* The events that the cpu source counts with the PMU. */
slot_set layout_hardware_slots(const struct event_table *events);
/* Our own group on that CPU must be disabled. */
void layout_plan(struct layout *layout, const struct context *context, int cpu);

/*
 * The event that must or may lead a group of these, which must not be empty. *slot is SLOT_LIMIT if
 * it is none of them, but the slots event that they need.
 */
struct perf_event_attr layout_leader(const struct event_table *events, slot_set set, int cpu,
                                     size_t *slot);
struct perf_event_attr layout_attr(const struct event_table *events, size_t slot, int cpu);
