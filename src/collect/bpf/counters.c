#include "collect/bpf/counters.h"

#include "collect/bpf/costs.h"
#include "collect/bpf/known_tasks.h"

size_t hooked_counters_index_of(const struct hooked_counters *counters, size_t slot)
{
    size_t index = 0;
    while (index < COUNTER_LIMIT && counters->slots[index] != slot)
        index++;
    return index;
}

bool hooked_counters_add(struct hooked_counters *counters, const struct context *context,
                         size_t slot)
{
    size_t index = hooked_counters_index_of(counters, NO_COUNTER);
    if (index == COUNTER_LIMIT)
        return false;
    counters->slots[index] = slot;
    counters->count = u64_max(counters->count, index + 1);
    if (context->events.slots[slot].event.kind == EVENT_HARDWARE && !counters->hardware_read_ns)
        counters->hardware_read_ns = perf_probe_counter(context->port.os).read_ns;
    return true;
}

uint32_t hooked_counters_prune(struct hooked_counters *counters, const struct event_table *events)
{
    uint32_t freed = 0;
    for (size_t i = 0; i < counters->count; i++) {
        const struct counted_event *counted = &events->slots[counters->slots[i]];
        if (counters->slots[i] == NO_COUNTER ||
            (counted->used && counted->rows_from == FROM_SWITCH_HOOK))
            continue;
        counters->slots[i] = NO_COUNTER;
        freed |= 1U << i;
    }
    return freed;
}

bool hooked_counters_any(const struct hooked_counters *counters)
{
    for (size_t i = 0; i < counters->count; i++)
        if (counters->slots[i] != NO_COUNTER)
            return true;
    return false;
}

bool hooked_counters_were_asked(const struct hooked_counters *counters,
                                const struct event_table *events)
{
    for (size_t i = 0; i < counters->count; i++)
        if (counters->slots[i] != NO_COUNTER && !events->slots[counters->slots[i]].event.unasked)
            return true;
    return false;
}

/* A hardware counter can take ten times as long in a guest, so its time is measured. */
uint64_t hooked_counters_read_cost_ns(const struct hooked_counters *counters,
                                      const struct event_table *events)
{
    uint64_t ns = 0;
    for (size_t i = 0; i < counters->count; i++) {
        if (counters->slots[i] == NO_COUNTER)
            continue;
        bool hardware = events->slots[counters->slots[i]].event.kind == EVENT_HARDWARE;
        ns += COST_OF_COUNTER_READ_NS + (hardware ? counters->hardware_read_ns : 0);
    }
    return ns;
}

struct cell hooked_counters_scale(const struct hooked_counters *counters, size_t index,
                                  struct counter_value change)
{
    if (change.enabled_ns)
        return counter_change_cell(change);
    change.enabled_ns = counters->coverage[index].enabled_ns;
    change.running_ns = counters->coverage[index].running_ns;
    struct cell cell = counter_change_cell(change);
    /* This task may have had more or less than its share of the counter's turns, or none. */
    if (cell.quality != QUALITY_EXACT)
        cell_merge(&cell, CELL_DOUBT);
    return cell;
}

void hooked_counters_mark(const struct hooked_counters *counters, struct cell *cells,
                          struct cell mark)
{
    for (size_t i = 0; i < counters->count; i++)
        if (counters->slots[i] != NO_COUNTER)
            cell_merge(&cells[counters->slots[i]], mark);
}
