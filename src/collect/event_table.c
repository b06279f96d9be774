#include "collect/event_table.h"

#include <string.h>

#include "base/mem.h"
#include "os/perf.h"

static void free_slot(struct counted_event *counted)
{
    event_free(&counted->event);
    free(counted->why);
    *counted = (struct counted_event){0};
}

void event_table_init(struct event_table *events)
{
    *events = (struct event_table){.width = SLOT_FIRST_EVENT};
    struct counted_event *cpu = &events->slots[SLOT_CPU];
    *cpu = (struct counted_event){.used = true, .fresh = true, .probe_fd = -1};
    cpu->event = (struct event){
        .name = mem_strdup("CPU time"), .kind = EVENT_CLOCK, .role = ROLE_CPU_TIME, .scale = 1};
    vec_push(&cpu->event.parts,
             (struct event_part){.attr = perf_software_attr(PERF_COUNT_SW_TASK_CLOCK)});
}

void event_table_free(struct event_table *events)
{
    SLOTS_FOREACH (slot, events)
        free_slot(&events->slots[slot]);
}

static size_t slot_named(const struct event_table *events, const char *name)
{
    size_t slot = SLOT_FIRST_EVENT;
    while (slot < SLOT_LIMIT &&
           !(events->slots[slot].used && strcmp(events->slots[slot].event.name, name) == 0))
        slot++;
    return slot;
}

/* A counter joins a group only as it is opened. */
static bool gains_a_partner(const struct event_table *events, const event_list *list,
                            const struct event *event, size_t slot)
{
    uint32_t group = events->slots[slot].event.group;
    VEC_FOREACH (other, list) {
        size_t other_slot = slot_named(events, other->name);
        if (other != event && event->group && other->group == event->group &&
            (!group || other_slot == SLOT_LIMIT || events->slots[other_slot].event.group != group))
            return true;
    }
    return false;
}

void event_table_keep_only(struct event_table *events, const event_list *list)
{
    bool wanted[SLOT_LIMIT + 1] = {[SLOT_CPU] = true};
    VEC_FOREACH (event, list) {
        size_t slot = slot_named(events, event->name);
        wanted[slot] = slot < SLOT_LIMIT && !(events->slots[slot].rows_from != FROM_CPU_GROUP &&
                                              event->kind == EVENT_HARDWARE &&
                                              gains_a_partner(events, list, event, slot));
    }
    SLOTS_FOREACH (slot, events)
        if (!wanted[slot])
            free_slot(&events->slots[slot]);
    VEC_FOREACH (event, list) {
        size_t slot = slot_named(events, event->name);
        if (slot == SLOT_LIMIT)
            continue;
        events->slots[slot].event.group = event->group; /* numbered anew in each list */
        events->slots[slot].event.unasked = event->unasked;
    }
}

void event_table_add(struct event_table *events, const event_list *list)
{
    size_t slot = SLOT_FIRST_EVENT;
    VEC_FOREACH (event, list) {
        while (slot < SLOT_LIMIT && events->slots[slot].used)
            slot++;
        if (slot == SLOT_LIMIT || slot_named(events, event->name) < SLOT_LIMIT)
            continue;
        events->slots[slot] = (struct counted_event){.used = true, .fresh = true, .probe_fd = -1};
        event_copy(&events->slots[slot].event, event);
        events->width = u64_max(events->width, slot + 1);
    }
}

void event_table_show(struct event_table *events, const event_list *list)
{
    events->shown_count = 0;
    VEC_FOREACH (event, list) {
        size_t slot = slot_named(events, event->name);
        if (slot < SLOT_LIMIT && events->shown_count < FRAME_EVENT_LIMIT)
            events->shown_slots[events->shown_count++] = slot;
    }
    event_table_describe(events);
}

struct frame_event counted_event_describe(const struct counted_event *counted)
{
    return (struct frame_event){
        .name = counted->event.name,
        .unit = counted->event.unit,
        .scale = counted->event.scale,
        .level = counted->event.level,
        .state = counted->state == QUALITY_ESTIMATED ? QUALITY_EXACT : counted->state,
        .why = counted->why ? counted->why : counted->event.caveat,
    };
}

void event_table_describe(struct event_table *events)
{
    for (size_t i = 0; i < events->shown_count; i++)
        events->shown[i] = counted_event_describe(&events->slots[events->shown_slots[i]]);
}

size_t event_table_values_slot(const struct event_table *events, size_t slot)
{
    return events->slots[slot].event.kind == EVENT_CLOCK ? SLOT_CPU : slot;
}

const struct counted_event *event_table_find(const struct event_table *events,
                                             const struct event *event)
{
    SLOTS_FOREACH (slot, events)
        if (event_same(&events->slots[slot].event, event))
            return &events->slots[slot];
    return NULL;
}

void counted_event_set_why(struct counted_event *counted, const char *why)
{
    free(counted->why);
    counted->why = why ? mem_strdup(why) : NULL;
}

void counted_event_refuse(struct counted_event *counted, enum quality state, const char *why)
{
    counted->state = state;
    counted->rows_from = FROM_NOWHERE;
    counted->total_from = FROM_NOWHERE;
    counted_event_set_why(counted, why);
}

bool event_part_runs_on(const struct event_part *part, int cpu)
{
    return cpulist_has(&part->cpus, cpu) || cpulist_next(&part->cpus, -1) < 0;
}

const struct event_part *event_part_on(const struct event *event, int cpu)
{
    VEC_FOREACH (part, &event->parts)
        if (event_part_runs_on(part, cpu))
            return part;
    return NULL;
}

struct perf_event_attr counted_event_attr(const struct counted_event *counted,
                                          const struct event_part *part)
{
    struct perf_event_attr attr = part->attr;
    attr.precise_ip = 0; /* it means something only to a sampler */
    attr.exclude_kernel |= counted->user_only;
    attr.exclude_hv |= counted->user_only;
    attr.read_format = PERF_GROUP_FORMAT;
    return attr;
}
