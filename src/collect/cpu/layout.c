#include "collect/cpu/layout.h"

#include <errno.h>

/* An event that needs a general counter on Intel, AMD and Arm alike. */
#define SPARE_CONFIG 0xc5

struct planning {
    const struct context *context;
    int cpu;
    slot_set units[FRAME_EVENT_LIMIT]; /* each a {group}, or an event outside any */
    size_t unit_count;
    slot_set with_slots; /* the unit that must lead, and so always count */
    struct perf_event_attr spare;
};

slot_set layout_hardware_slots(const struct event_table *events)
{
    slot_set set = 0;
    for (size_t slot = SLOT_FIRST_EVENT; slot < events->width; slot++)
        if (events->slots[slot].rows_from == FROM_CPU_GROUP &&
            events->slots[slot].event.kind == EVENT_HARDWARE)
            set |= slot_set_of(slot);
    return set;
}

static const struct event_part *part_of(const struct event_table *events, size_t slot, int cpu)
{
    return event_part_on(&events->slots[slot].event, cpu);
}

struct perf_event_attr layout_attr(const struct event_table *events, size_t slot, int cpu)
{
    return counted_event_attr(&events->slots[slot], part_of(events, slot, cpu));
}

struct perf_event_attr layout_leader(const struct event_table *events, slot_set set, int cpu,
                                     size_t *slot)
{
    size_t best = SLOT_FIRST_EVENT + (size_t)__builtin_ctzll(set);
    SLOT_SET_FOREACH (other, set)
        if (part_of(events, other, cpu)->slots != SLOTS_UNRELATED &&
            part_of(events, best, cpu)->slots != SLOTS_LEADER)
            best = other;
    struct perf_event_attr attr = layout_attr(events, best, cpu);
    bool follows = part_of(events, best, cpu)->slots == SLOTS_FOLLOWER;
    *slot = follows ? SLOT_LIMIT : best;
    return follows ? event_slots_attr(&attr) : attr;
}

/* Pins them for a moment. Returns 0, -EINVAL if the PMU is too small, or -EBUSY if it is in use. */
static int try_together(const struct planning *planning, slot_set set, bool with_spare)
{
    const struct perf_port *port = &planning->context->port;
    const struct event_table *events = &planning->context->events;
    struct perf_event_attr attrs[FRAME_EVENT_LIMIT + 2];
    size_t count = 0, leader_slot = SLOT_LIMIT;
    if (set)
        attrs[count++] = layout_leader(events, set, planning->cpu, &leader_slot);
    SLOT_SET_FOREACH (slot, set)
        if (slot != leader_slot)
            attrs[count++] = layout_attr(events, slot, planning->cpu);
    if (with_spare)
        attrs[count++] = planning->spare;
    if (!count)
        return 0;

    attrs[0].pinned = 1;
    attrs[0].read_format = PERF_GROUP_FORMAT;
    int fds[ARRAY_COUNT(attrs)], status = 0;
    size_t opened = 0;
    for (; opened < count && status == 0; opened++) {
        fds[opened] = perf_open(port, &attrs[opened], -1, planning->cpu, opened ? fds[0] : -1);
        status = fds[opened] < 0 ? fds[opened] : 0;
    }
    if (status == 0) {
        struct perf_group_reading reading;
        perf_set_enabled(port, fds[0], false);
        perf_set_enabled(port, fds[0], true);
        status = perf_read_group(port, fds[0], &reading);
    }
    while (opened-- > 0)
        perf_close(port, &fds[opened]);
    return status;
}

static void find_units(struct planning *planning, struct layout *layout)
{
    const struct event_table *events = &planning->context->events;
    slot_set left = layout_hardware_slots(events);
    SLOT_SET_FOREACH (slot, left)
        if (!part_of(events, slot, planning->cpu))
            layout->absent |= slot_set_of(slot);
    left &= ~layout->absent;
    SLOT_SET_FOREACH (slot, left) {
        uint32_t group = events->slots[slot].event.group;
        slot_set unit = slot_set_of(slot);
        bool uses_slots = false;
        SLOT_SET_FOREACH (other, left) {
            if (group && events->slots[other].event.group == group)
                unit |= slot_set_of(other);
            uses_slots |= slot_set_has(unit, other) &&
                          part_of(events, other, planning->cpu)->slots != SLOTS_UNRELATED;
        }
        left &= ~unit;
        planning->spare.type = part_of(events, slot, planning->cpu)->pmu;
        if (uses_slots && planning->with_slots) /* it would count in the first one's modes */
            layout->too_many |= unit;
        else if (uses_slots)
            planning->with_slots = unit;
        else
            planning->units[planning->unit_count++] = unit;
    }
}

static slot_set all_units(const struct planning *planning)
{
    slot_set all = planning->with_slots;
    for (size_t i = 0; i < planning->unit_count; i++)
        all |= planning->units[i];
    return all;
}

static void drop_if_hopeless(const struct planning *planning, slot_set *unit, struct layout *layout)
{
    int status = try_together(planning, planning->with_slots | *unit, false);
    if (status == 0)
        return;
    *(status == -EINVAL ? &layout->too_many : &layout->crowded) |= *unit;
    *unit = 0;
}

/* Those with cycles or instructions, which most ratios need; else the first. */
static slot_set favoured_units(const struct planning *planning)
{
    slot_set favoured = 0, first = 0;
    for (size_t i = 0; i < planning->unit_count; i++) {
        first = first ? first : planning->units[i];
        SLOT_SET_FOREACH (slot, planning->units[i])
            if (planning->context->events.slots[slot].event.counts_all_work)
                favoured |= planning->units[i];
    }
    return favoured || planning->with_slots ? favoured : first;
}

static bool arrange(const struct planning *planning, slot_set always, bool with_spare,
                    struct layout *layout)
{
    if (try_together(planning, always, with_spare) < 0)
        return false;
    size_t count = 0;
    for (size_t i = 0; i < planning->unit_count; i++) {
        slot_set unit = planning->units[i] & ~always;
        if (!unit)
            continue;
        if (count &&
            try_together(planning, always | layout->turns[count - 1] | unit, with_spare) == 0)
            layout->turns[count - 1] |= unit;
        else if (try_together(planning, always | unit, with_spare) == 0)
            layout->turns[count++] = unit;
        else
            return false;
    }
    layout->always = count == 1 ? always | layout->turns[0] : always;
    layout->turn_count = count == 1 ? 0 : count;
    layout->takes_spare = !with_spare;
    return true;
}

void layout_plan(struct layout *layout, const struct context *context, int cpu)
{
    struct planning planning = {context, cpu, .spare = {.config = SPARE_CONFIG}};
    *layout = (struct layout){0};
    find_units(&planning, layout);
    bool spare = !context->run->exact || context->run->spare_counter;
    if (!all_units(&planning) || arrange(&planning, all_units(&planning), spare, layout))
        return;

    drop_if_hopeless(&planning, &planning.with_slots, layout);
    for (size_t i = 0; i < planning.unit_count; i++)
        drop_if_hopeless(&planning, &planning.units[i], layout);
    slot_set all = all_units(&planning), favoured = planning.with_slots | favoured_units(&planning);
    for (int with_spare = spare; with_spare >= 0; with_spare--)
        if (arrange(&planning, all, with_spare, layout) ||
            arrange(&planning, favoured, with_spare, layout) ||
            arrange(&planning, planning.with_slots, with_spare, layout))
            return;
    layout->crowded |= all; /* someone took counters between the trials */
}
