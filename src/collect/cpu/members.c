#include "collect/cpu/members.h"

#include <errno.h>

static bool is_hardware_member(const struct counted_event *counted)
{
    return counted->rows_from == FROM_CPU_GROUP && counted->event.kind == EVENT_HARDWARE;
}

/* Marks the slots that keep their members. */
static void drop_stale_members(struct cpu_attribution *split, bool present[SLOT_LIMIT])
{
    for (size_t i = split->group.members.count; i-- > MEMBER_SWITCHES;) {
        struct member *member = &split->group.members.items[i];
        if (member->slot == SLOT_NONE)
            continue;
        if (split->context->events.slots[member->slot].rows_from == FROM_CPU_GROUP)
            present[member->slot] = true;
        else if (i == MEMBER_SWITCHES)
            member->slot = SLOT_NONE;
        else
            cpu_group_remove(&split->group, i);
    }
}

/* A group that passes the kernel's check at open can still find the counters taken. */
static int try_scheduling(struct cpu_attribution *split)
{
    uint64_t counts[PERF_GROUP_LIMIT];
    cpu_group_restart(&split->group);
    int status = cpu_group_read(&split->group, counts);
    if (!split->context->running)
        cpu_group_set_enabled(&split->group, false);
    return status;
}

static int try_with_spare_counter(struct cpu_attribution *split, const struct perf_event_attr *like)
{
    struct perf_event_attr spare = {.type = PERF_TYPE_HARDWARE, .config = PERF_COUNT_HW_CPU_CYCLES};
    bool hybrid = topology_core_type(&split->context->topology, split->group.cpu);
    int status = cpu_group_add(&split->group, hybrid ? like : &spare, SLOT_NONE);
    if (status < 0)
        return status == -ENOENT ? try_scheduling(split) : status;
    status = try_scheduling(split);
    cpu_group_remove(&split->group, split->group.members.count - 1);
    return status;
}

/* Brings the group in line with the events. Fails only for want of hardware counters. */
static int sync_members(struct cpu_attribution *split)
{
    struct context *context = split->context;
    bool present[SLOT_LIMIT] = {[SLOT_CPU] = true};
    drop_stale_members(split, present);
    size_t count_before = split->group.members.count;
    struct perf_event_attr hardware = {0};
    bool has_hardware = false;
    SLOTS_FOREACH (slot, &context->events) {
        struct counted_event *counted = &context->events.slots[slot];
        const struct event_part *part = event_part_on(&counted->event, split->group.cpu);
        if (counted->rows_from != FROM_CPU_GROUP || !part)
            continue;
        struct perf_event_attr attr = counted_event_attr(counted, part);
        struct member *switches = &split->group.members.items[MEMBER_SWITCHES];
        if (is_hardware_member(counted)) {
            hardware = attr;
            has_hardware = true;
        }
        if (present[slot])
            continue;
        if (counted->event.role == ROLE_SWITCHES && switches->slot == SLOT_NONE) {
            switches->slot = slot;
            continue;
        }
        int status = cpu_group_add(&split->group, &attr, slot);
        if (status < 0 && is_hardware_member(counted) && status != -EMFILE)
            return status;
        if (status < 0)
            context_refuse(context, counted, status, ACCESS_CPU_WIDE);
    }
    if (has_hardware)
        return context->spare_counter ? try_with_spare_counter(split, &hardware)
                                      : try_scheduling(split);
    if (context->running && split->group.members.count > count_before)
        cpu_group_restart(&split->group);
    return 0;
}

static int sync_cpus(attribution_list *cpus)
{
    OPEN_CPUS_FOREACH (split, cpus) {
        int status = sync_members(split);
        if (status < 0)
            return status;
    }
    return 0;
}

static void evict(const struct context *context, struct counted_event *counted, int status)
{
    const char *cause = status == -EBUSY ? "another user holds hardware counters"
                                         : "there are more events than hardware counters";
    struct strbuf why = {0};
    counted->rows_from = FROM_NOWHERE;
    counted->fresh = counted->crowded_out = true;
    if (scope_is_machine(&context->scope)) {
        counted->total_from = FROM_CPU_COUNTERS;
        strbuf_printf(&why, "%s, so it is multiplexed per CPU and has no task rows", cause);
        counted_event_set_why(counted, why.bytes);
    } else {
        strbuf_printf(&why, "%s; count fewer, or use --source task", cause);
        counted_event_refuse(counted, QUALITY_UNSUPPORTED, why.bytes);
    }
    strbuf_free(&why);
}

/* Takes the newest hardware event out of the groups, with any that must run beside it. */
static size_t evict_last(struct context *context, int status)
{
    struct event_table *events = &context->events;
    const struct counted_event *last = NULL;
    SLOTS_FOREACH (slot, events) {
        const struct counted_event *counted = &events->slots[slot];
        if (is_hardware_member(counted) && (!last || counted->fresh || !last->fresh))
            last = counted;
    }
    size_t left = 0;
    SLOTS_FOREACH (slot, events) {
        struct counted_event *counted = &events->slots[slot];
        if (!last || !is_hardware_member(counted))
            continue;
        if (counted == last || (last->event.group && counted->event.group == last->event.group))
            evict(context, counted, status);
        else
            left++;
    }
    return left;
}

void cpu_members_update(struct context *context, attribution_list *cpus)
{
    int cause = sync_cpus(cpus);
    if (cause == 0)
        return;
    size_t fitting;
    do
        fitting = evict_last(context, cause);
    while (sync_cpus(cpus) < 0 && fitting);
    /* The evicted events take turns on what is left, so a pinned group must not take it all. */
    for (size_t left = fitting; scope_is_machine(&context->scope) && left > fitting / 2;)
        left = evict_last(context, cause);
    sync_cpus(cpus);
    OPEN_CPUS_FOREACH (split, cpus)
        if (context->running)
            cpu_group_restart(&split->group);
    notes_set(&context->notes, NOTE_MULTIPLEXING, "%s",
              cause == -EBUSY ? "another user holds hardware counters (perf, or the NMI watchdog), "
                                "so some events have no task rows; stop it, or count fewer"
                              : "there are more events than hardware counters, so some have no "
                                "task rows; count fewer, or watch a process");
}
