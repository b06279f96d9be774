#include "collect/cpu_members.h"

#include <errno.h>

static bool is_hardware_member(const struct measure *measure)
{
    return measure->total_from == FROM_GROUP && measure->event.kind == EVENT_HARDWARE;
}

/* Marks the slots that keep their members. */
static void drop_stale_members(struct cpu_lane *lane, bool present[SLOT_LIMIT])
{
    for (size_t i = lane->group.members.count; i-- > MEMBER_SWITCHES;) {
        struct member *member = &lane->group.members.items[i];
        if (member->slot == SLOT_NONE)
            continue;
        if (lane->collection->measures.slots[member->slot].total_from == FROM_GROUP)
            present[member->slot] = true;
        else if (i == MEMBER_SWITCHES)
            member->slot = SLOT_NONE;
        else
            cpu_group_remove(&lane->group, i);
    }
}

/* A group that passes the kernel's check at open can still find the counters taken. */
static int try_scheduling(struct cpu_lane *lane)
{
    uint64_t counts[PERF_GROUP_LIMIT];
    cpu_group_restart(&lane->group);
    int status = cpu_group_read(&lane->group, counts);
    if (!lane->collection->running)
        cpu_group_set_enabled(&lane->group, false);
    return status;
}

static int try_with_spare_counter(struct cpu_lane *lane, const struct perf_event_attr *like)
{
    struct perf_event_attr spare = {.type = PERF_TYPE_HARDWARE, .config = PERF_COUNT_HW_CPU_CYCLES};
    bool hybrid = topology_core_type(&lane->collection->topology, lane->group.cpu);
    int status = cpu_group_add(&lane->group, hybrid ? like : &spare, SLOT_NONE);
    if (status < 0)
        return status == -ENOENT ? try_scheduling(lane) : status;
    status = try_scheduling(lane);
    cpu_group_remove(&lane->group, lane->group.members.count - 1);
    return status;
}

/* Brings the group in line with the measures. Fails only for want of hardware counters. */
static int sync_members(struct cpu_lane *lane)
{
    struct collection *collection = lane->collection;
    bool present[SLOT_LIMIT] = {[SLOT_CPU] = true};
    drop_stale_members(lane, present);
    size_t count_before = lane->group.members.count;
    struct perf_event_attr hardware = {0};
    bool has_hardware = false;
    MEASURES_FOREACH (slot, &collection->measures) {
        struct measure *measure = &collection->measures.slots[slot];
        const struct event_part *part = event_part_on(&measure->event, lane->group.cpu);
        if (measure->total_from != FROM_GROUP || !part)
            continue;
        struct perf_event_attr attr = measure_attr(measure, part);
        struct member *switches = &lane->group.members.items[MEMBER_SWITCHES];
        if (is_hardware_member(measure)) {
            hardware = attr;
            has_hardware = true;
        }
        if (present[slot])
            continue;
        if (measure->event.role == ROLE_SWITCHES && switches->slot == SLOT_NONE) {
            switches->slot = slot;
            continue;
        }
        int status = cpu_group_add(&lane->group, &attr, slot);
        if (status < 0 && is_hardware_member(measure) && status != -EMFILE)
            return status;
        if (status < 0)
            collection_refuse(collection, measure, status, ACCESS_CPU_WIDE);
    }
    if (has_hardware)
        return collection->spare_counter ? try_with_spare_counter(lane, &hardware)
                                         : try_scheduling(lane);
    if (collection->running && lane->group.members.count > count_before)
        cpu_group_restart(&lane->group);
    return 0;
}

static int sync_lanes(lane_list *lanes)
{
    OPEN_LANES_FOREACH (lane, lanes) {
        int status = sync_members(lane);
        if (status < 0)
            return status;
    }
    return 0;
}

static void evict(const struct collection *collection, struct measure *measure, int status)
{
    const char *cause = status == -EBUSY ? "another user holds hardware counters"
                                         : "there are more events than hardware counters";
    struct strbuf why = {0};
    measure->rows_from = FROM_NOWHERE;
    measure->fresh = true;
    if (scope_is_machine(&collection->scope)) {
        measure->total_from = FROM_CPUS;
        strbuf_printf(&why, "%s, so it is multiplexed per CPU and has no task rows", cause);
        measure_set_why(measure, why.bytes);
    } else {
        strbuf_printf(&why, "%s; count fewer, or use --source task", cause);
        measure_refuse(measure, QUALITY_UNSUPPORTED, why.bytes);
    }
    strbuf_free(&why);
}

/* Takes the newest hardware event out of the groups, with any that must run beside it. */
static size_t evict_last(struct collection *collection, int status)
{
    struct measures *measures = &collection->measures;
    const struct measure *last = NULL;
    MEASURES_FOREACH (slot, measures) {
        const struct measure *measure = &measures->slots[slot];
        if (is_hardware_member(measure) && (!last || measure->fresh || !last->fresh))
            last = measure;
    }
    size_t left = 0;
    MEASURES_FOREACH (slot, measures) {
        struct measure *measure = &measures->slots[slot];
        if (!last || !is_hardware_member(measure))
            continue;
        if (measure == last || (last->event.group && measure->event.group == last->event.group))
            evict(collection, measure, status);
        else
            left++;
    }
    return left;
}

void cpu_members_update(struct collection *collection, lane_list *lanes)
{
    int cause = sync_lanes(lanes);
    if (cause == 0)
        return;
    size_t fitting;
    do
        fitting = evict_last(collection, cause);
    while (sync_lanes(lanes) < 0 && fitting);
    /* The evicted events take turns on what is left, so a pinned group must not take it all. */
    for (size_t left = fitting; scope_is_machine(&collection->scope) && left > fitting / 2;)
        left = evict_last(collection, cause);
    sync_lanes(lanes);
    OPEN_LANES_FOREACH (lane, lanes)
        if (collection->running)
            cpu_group_restart(&lane->group);
    notes_set(&collection->notes, NOTE_MULTIPLEXING, "%s",
              cause == -EBUSY ? "another user holds hardware counters (perf, or the NMI watchdog), "
                                "so some events have no task rows; stop it, or count fewer"
                              : "there are more events than hardware counters, so some have no "
                                "task rows; count fewer, or watch a process");
}
