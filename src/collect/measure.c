#include "collect/measure.h"

#include <string.h>

#include "base/mem.h"
#include "os/perf.h"

static void free_slot(struct measure *measure)
{
    event_free(&measure->event);
    free(measure->why);
    *measure = (struct measure){0};
}

void measures_init(struct measures *measures)
{
    *measures = (struct measures){.width = SLOT_FIRST_EVENT};
    struct measure *cpu = &measures->slots[SLOT_CPU];
    *cpu = (struct measure){.used = true, .fresh = true, .probe_fd = -1};
    cpu->event = (struct event){
        .name = mem_strdup("CPU time"), .kind = EVENT_CLOCK, .role = ROLE_CPU_TIME, .scale = 1};
    vec_push(&cpu->event.parts,
             (struct event_part){.attr = perf_software_attr(PERF_COUNT_SW_TASK_CLOCK)});
}

void measures_free(struct measures *measures)
{
    MEASURES_FOREACH (slot, measures)
        free_slot(&measures->slots[slot]);
}

static size_t slot_named(const struct measures *measures, const char *name)
{
    size_t slot = SLOT_FIRST_EVENT;
    while (slot < SLOT_LIMIT &&
           !(measures->slots[slot].used && strcmp(measures->slots[slot].event.name, name) == 0))
        slot++;
    return slot;
}

void measures_keep_only(struct measures *measures, const event_list *events)
{
    bool wanted[SLOT_LIMIT + 1] = {[SLOT_CPU] = true};
    VEC_FOREACH (event, events)
        wanted[slot_named(measures, event->name)] = true;
    MEASURES_FOREACH (slot, measures)
        if (!wanted[slot])
            free_slot(&measures->slots[slot]);
}

void measures_add(struct measures *measures, const event_list *events)
{
    size_t slot = SLOT_FIRST_EVENT;
    VEC_FOREACH (event, events) {
        while (slot < SLOT_LIMIT && measures->slots[slot].used)
            slot++;
        if (slot == SLOT_LIMIT || slot_named(measures, event->name) < SLOT_LIMIT)
            continue;
        measures->slots[slot] = (struct measure){.used = true, .fresh = true, .probe_fd = -1};
        event_copy(&measures->slots[slot].event, event);
        measures->width = u64_max(measures->width, slot + 1);
    }
}

void measures_show(struct measures *measures, const event_list *events)
{
    measures->shown_count = 0;
    VEC_FOREACH (event, events) {
        size_t slot = slot_named(measures, event->name);
        if (slot < SLOT_LIMIT && measures->shown_count < FRAME_EVENT_LIMIT)
            measures->shown_slots[measures->shown_count++] = slot;
    }
    measures_describe(measures);
}

void measures_describe(struct measures *measures)
{
    for (size_t i = 0; i < measures->shown_count; i++) {
        const struct measure *measure = &measures->slots[measures->shown_slots[i]];
        measures->shown[i] = (struct frame_event){
            .name = measure->event.name,
            .unit = measure->event.unit,
            .scale = measure->event.scale,
            .level = measure->event.level,
            .state = measure->state == QUALITY_ESTIMATED ? QUALITY_EXACT : measure->state,
            .why = measure->why,
        };
    }
}

size_t measures_values_slot(const struct measures *measures, size_t slot)
{
    return measures->slots[slot].event.kind == EVENT_CLOCK ? SLOT_CPU : slot;
}

bool measures_need(const struct measures *measures, enum provider provider)
{
    MEASURES_FOREACH (slot, measures)
        if ((measures->slots[slot].rows_from | measures->slots[slot].total_from) & provider)
            return true;
    return false;
}

const struct measure *measures_find(const struct measures *measures, const struct event *event)
{
    MEASURES_FOREACH (slot, measures)
        if (event_same(&measures->slots[slot].event, event))
            return &measures->slots[slot];
    return NULL;
}

void measure_set_why(struct measure *measure, const char *why)
{
    free(measure->why);
    measure->why = mem_strdup(why);
}

void measure_refuse(struct measure *measure, enum quality state, const char *why)
{
    measure->state = state;
    measure->rows_from = FROM_NOWHERE;
    measure->total_from = FROM_NOWHERE;
    measure_set_why(measure, why);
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

struct perf_event_attr measure_attr(const struct measure *measure, const struct event_part *part)
{
    struct perf_event_attr attr = part->attr;
    attr.precise_ip = 0; /* it means something only to a sampler */
    attr.exclude_kernel |= measure->user_only;
    attr.exclude_hv |= measure->user_only;
    attr.read_format = PERF_GROUP_FORMAT;
    return attr;
}
