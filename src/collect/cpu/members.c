#include "collect/cpu/members.h"

#include <errno.h>

static bool wants_software_member(const struct counted_event *counted)
{
    return counted->rows_from == FROM_CPU_GROUP && counted->event.kind != EVENT_HARDWARE;
}

/* Marks the slots that keep their members. */
static void drop_stale_members(struct cpu_group *group, const struct event_table *events,
                               bool present[SLOT_LIMIT])
{
    for (size_t i = group->members.count; i-- > MEMBER_SWITCHES;) {
        struct member *member = &group->members.items[i];
        if (member->slot == SLOT_NONE || member->hardware)
            continue;
        if (wants_software_member(&events->slots[member->slot]))
            present[member->slot] = true;
        else if (i == MEMBER_SWITCHES)
            member->slot = SLOT_NONE;
        else
            cpu_group_remove(group, i);
    }
}

/* Returns whether it added any. */
static bool update_software_members(struct context *context, struct cpu_group *group)
{
    bool present[SLOT_LIMIT] = {[SLOT_CPU] = true};
    drop_stale_members(group, &context->events, present);
    size_t count_before = group->members.count;
    SLOTS_FOREACH (slot, &context->events) {
        struct counted_event *counted = &context->events.slots[slot];
        const struct event_part *part = event_part_on(&counted->event, group->cpu);
        struct member *switches = &group->members.items[MEMBER_SWITCHES];
        if (!wants_software_member(counted) || !part || present[slot])
            continue;
        if (counted->event.role == ROLE_SWITCHES && switches->slot == SLOT_NONE) {
            switches->slot = slot;
            continue;
        }
        struct perf_event_attr attr = counted_event_attr(counted, part);
        int status = cpu_group_add(group, &attr, slot);
        if (status < 0)
            context_refuse(context, counted, status, ACCESS_CPU_WIDE);
    }
    return group->members.count > count_before;
}

static slot_set slots_with_counters(const struct layout *layout)
{
    slot_set set = layout->always;
    for (size_t turn = 0; turn < layout->turn_count; turn++)
        set |= layout->turns[turn];
    return set;
}

static int open_group(struct cpu_attribution *split, struct cpu_group *group, struct layout layout)
{
    struct context *context = split->context;
    int cpu = split->group.cpu;
    int status = cpu_group_open(group, context, cpu, &layout, split->timer_ns);
    if (status < 0 && slots_with_counters(&layout)) { /* the rest can do without them */
        layout.crowded |= slots_with_counters(&layout);
        layout.always = layout.turn_count = 0;
        status = cpu_group_open(group, context, cpu, &layout, split->timer_ns);
    }
    if (status == 0)
        update_software_members(context, group);
    return status;
}

int cpu_members_open(struct cpu_attribution *split)
{
    struct layout layout;
    layout_plan(&layout, split->context, split->group.cpu);
    return open_group(split, &split->group, layout);
}

static bool gets_its_counters(struct cpu_group *group)
{
    uint64_t counts[PERF_GROUP_LIMIT];
    cpu_group_set_enabled(group, true);
    int status = cpu_group_read(group, counts);
    cpu_group_set_enabled(group, false);
    return status != -EBUSY;
}

/* Trials take many calls, so the layout of a CPU of the same kind is tried first. */
static int open_like(struct cpu_attribution *split, struct cpu_group *group,
                     const struct cpu_group *model)
{
    const struct event_table *events = &split->context->events;
    bool alike = model && !model->layout.crowded;
    SLOT_SET_FOREACH (slot, alike ? layout_hardware_slots(events) : 0)
        alike &= event_part_on(&events->slots[slot].event, model->cpu) ==
                 event_part_on(&events->slots[slot].event, split->group.cpu);
    if (alike && open_group(split, group, model->layout) == 0) {
        if (gets_its_counters(group))
            return 0;
        cpu_group_close(group);
    }
    struct layout layout;
    layout_plan(&layout, split->context, split->group.cpu);
    return open_group(split, group, layout);
}

/* The leader may have to change, so a new group takes over where the old one stops. */
static void replace_group(struct cpu_attribution *split, const struct cpu_group *model)
{
    struct context *context = split->context;
    struct cpu_group next;
    uint64_t counts[PERF_GROUP_LIMIT];
    cpu_group_set_enabled(&split->group, false);
    if (context->run->running)
        context_drain(context);
    cpu_group_set_enabled(&split->group, false); /* the governor may have restarted it */
    if (cpu_group_read(&split->group, counts) < 0 || open_like(split, &next, model) < 0) {
        cpu_group_close(&split->group); /* it is opened again, and marked, at the next cut */
        return;
    }
    cpu_group_continue(&next, &split->group, counts);
    cpu_group_sample_switches(&next, !split->governor.engaged);
    cpu_group_set_enabled(&next, context->run->running);
    cpu_group_close(&split->group);
    split->group = next;
    split->resting = false;
}

void cpu_members_update(struct context *context, attribution_list *cpus, bool replan)
{
    const struct cpu_group *model = NULL;
    OPEN_CPUS_FOREACH (split, cpus) {
        if (replan)
            replace_group(split, model);
        else if (update_software_members(context, &split->group) && context->run->running)
            cpu_group_restart(&split->group);
        model = split->group.members.count ? &split->group : model;
    }
}

static void set_why(struct context *context, slot_set set, const char *why)
{
    SLOT_SET_FOREACH (slot, set)
        counted_event_set_why(&context->events.slots[slot], why);
}

bool cpu_members_explain(struct context *context, const attribution_list *cpus)
{
    static const char taking_turns[] =
        "there are more events than hardware counters, so some take turns and are scaled";
    static const char too_many[] =
        "a group has more events than there are hardware counters; split it";
    static const char crowded[] =
        "another user holds hardware counters (perf, or the NMI watchdog), so some events are not "
        "counted; stop it, or count fewer";
    struct layout any = {0};
    OPEN_CPUS_FOREACH (split, cpus) {
        const struct layout *layout = &split->group.layout;
        any.turns[0] |= slots_with_counters(layout) & ~layout->always;
        any.too_many |= layout->too_many;
        any.crowded |= layout->crowded;
    }
    SLOT_SET_FOREACH (slot, layout_hardware_slots(&context->events))
        counted_event_set_why(&context->events.slots[slot], NULL);
    set_why(context, any.turns[0], taking_turns);
    set_why(context, any.crowded, crowded);
    set_why(context, any.too_many, too_many);
    const char *note = any.too_many   ? too_many
                       : any.crowded  ? crowded
                       : any.turns[0] ? taking_turns
                                      : NULL;
    if (note)
        notes_set(&context->notes, NOTE_MULTIPLEXING, "%s", note);
    else
        notes_clear(&context->notes, NOTE_MULTIPLEXING);
    event_table_describe(&context->events);
    return any.crowded;
}
