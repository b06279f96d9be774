#include "model/levels.h"

#include "base/hash.h"

#define TOTAL_ROW (-1) /* in place of a CPU's number */

static uint64_t level_key(const char *name, int32_t cpu)
{
    return hash_text((uint32_t)cpu, name);
}

static void add_level(struct levels *levels, uint64_t key, struct cell reading, uint64_t ns)
{
    if (!quality_has_value(reading.quality))
        return;
    bool added;
    struct map_entry *place = map_insert(&levels->index, key, &added);
    if (added) {
        place->number = levels->means.count;
        vec_push(&levels->means, (struct level_mean){0});
    }
    struct level_mean *level = &levels->means.items[place->number];
    level->weighted += (long double)reading.value * ns;
    level->ns += ns;
    level->latest = reading.value;
}

void levels_add(struct levels *levels, const char *name, const struct frame *frame, size_t event)
{
    uint64_t ns = frame->events[event].measured_ns;
    add_level(levels, level_key(name, TOTAL_ROW), frame->total.counts[event], ns);
    VEC_FOREACH (cpu, &frame->cpus)
        add_level(levels, level_key(name, cpu->cpu), cpu->row.counts[event], ns);
}

static uint64_t mean_of(const struct levels *levels, uint64_t key)
{
    const struct map_entry *place = map_find(&levels->index, key);
    if (!place)
        return 0;
    const struct level_mean *level = &levels->means.items[place->number];
    if (level->ns == 0)
        return level->latest;
    long double mean = level->weighted / level->ns + 0.5L;
    return mean < 0x1p64L ? (uint64_t)mean : UINT64_MAX;
}

static void clear_cell(struct cell *cell)
{
    *cell = (struct cell){0, quality_worse(cell->quality, QUALITY_NOT_COUNTED)};
}

/* A level is a reading of a device, so none of it belongs to a task. */
void levels_settle(const struct levels *levels, struct frame *frame)
{
    for (size_t i = 0; i < frame->event_count; i++) {
        const struct frame_event *event = &frame->events[i];
        if (!event->level)
            continue;
        frame->total.counts[i].value = mean_of(levels, level_key(event->name, TOTAL_ROW));
        frame->unattributed.counts[i] = frame->total.counts[i];
        clear_cell(&frame->idle.counts[i]);
        VEC_FOREACH (task, &frame->tasks)
            clear_cell(&task->row.counts[i]);
        VEC_FOREACH (cpu, &frame->cpus)
            cpu->row.counts[i].value = mean_of(levels, level_key(event->name, cpu->cpu));
    }
}

void levels_free(struct levels *levels)
{
    vec_free(&levels->means);
    map_free(&levels->index);
}
