#include "collect/cpu/exposure.h"

static struct exposure sum(struct exposure a, struct exposure b)
{
    return (struct exposure){a.count + b.count, a.seen_ns + b.seen_ns, a.missed_ns + b.missed_ns};
}

static void add_to(exposure_list *list, size_t owner, size_t slot, struct exposure more)
{
    vec_extend_zeroed(list, owner + 1);
    struct slot_exposures *slots = &list->items[owner];
    vec_extend_zeroed(slots, slot + 1);
    slots->items[slot] = sum(slots->items[slot], more);
}

static struct exposure find(const exposure_list *list, size_t owner, size_t slot)
{
    bool present = owner < list->count && slot < list->items[owner].count;
    return present ? list->items[owner].items[slot] : (struct exposure){0};
}

static struct exposures *exposures_of(struct exposure_pair *pair, const struct interval *interval)
{
    bool second = pair->of[1].interval == interval ||
                  (pair->of[0].interval && pair->of[0].interval != interval);
    pair->of[second].interval = interval;
    return &pair->of[second];
}

void exposure_add(struct exposure_pair *pair, const struct interval *interval,
                  struct exposure_owner owner, size_t slot, struct exposure more)
{
    struct exposures *exposures = exposures_of(pair, interval);
    add_to(owner.idle ? &exposures->idle : &exposures->busy, (size_t)owner.cpu, slot, more);
    if (owner.row != EXPOSURE_NO_ROW)
        add_to(&exposures->tasks, owner.row, slot, more);
}

static bool can_scale(struct exposure exposure)
{
    return turns_saw_enough(exposure.count, exposure.seen_ns + exposure.missed_ns,
                            exposure.seen_ns) &&
           (exposure.seen_ns || !exposure.missed_ns);
}

/* What the event would have counted in the time that it missed. */
static struct cell missed_part(struct exposure exposure)
{
    if (!can_scale(exposure))
        return CELL_GAP;
    if (!exposure.missed_ns)
        return (struct cell){0};
    double count = (double)exposure.count * (double)exposure.missed_ns / (double)exposure.seen_ns;
    return (struct cell){(uint64_t)count, QUALITY_SCALED};
}

static void scale(struct cell *cell, struct exposure exposure)
{
    cell_merge(cell, missed_part(exposure));
    if (!can_scale(exposure))
        cell->value = 0;
}

static void scale_cpu(struct interval *interval, int cpu, size_t slot, struct exposure busy,
                      struct exposure idle)
{
    struct cell *cell = &interval_cpu_counts(interval, cpu)[slot];
    struct exposure whole = sum(busy, idle);
    /* A sliver of either that the event never saw is no reason to give up on the CPU. */
    bool busy_known = can_scale(busy) || busy.missed_ns < idle.seen_ns / LEAST_COVERAGE_PARTS;
    struct cell idle_part = can_scale(idle) ? missed_part(idle) : (struct cell){0, QUALITY_SCALED};
    if (!can_scale(whole) || !busy_known) {
        *cell = CELL_GAP;
        idle_part = CELL_GAP;
    } else {
        cell_merge(cell, can_scale(busy) ? missed_part(busy) : (struct cell){0, QUALITY_SCALED});
        cell_merge(cell, idle_part);
    }
    if (idle.missed_ns)
        cell_merge(&interval->idle[slot], idle_part);
    interval->enabled_ns[slot] += whole.seen_ns + whole.missed_ns;
    interval->running_ns[slot] += whole.seen_ns;
}

static void clear(exposure_list *list)
{
    VEC_FOREACH (slots, list)
        vec_free(slots);
    vec_free(list);
}

static void forget(struct exposures *exposures)
{
    clear(&exposures->tasks);
    clear(&exposures->busy);
    clear(&exposures->idle);
    exposures->interval = NULL;
}

void exposure_apply(struct exposure_pair *pair, struct interval *interval)
{
    struct exposures *exposures = exposures_of(pair, interval);
    size_t cpu_count = u64_max(exposures->busy.count, exposures->idle.count);
    for (size_t slot = SLOT_FIRST_EVENT; slot < interval->width; slot++) {
        for (size_t row = 0; row < exposures->tasks.count; row++)
            scale(&interval_row_counts(interval, row)[slot], find(&exposures->tasks, row, slot));
        for (size_t cpu = 0; cpu < cpu_count; cpu++)
            scale_cpu(interval, (int)cpu, slot, find(&exposures->busy, cpu, slot),
                      find(&exposures->idle, cpu, slot));
    }
    forget(exposures);
}

void exposure_free(struct exposure_pair *pair)
{
    for (size_t i = 0; i < ARRAY_COUNT(pair->of); i++)
        forget(&pair->of[i]);
}
