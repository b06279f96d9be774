#include "model/doubts.h"

#include "base/hash.h"

/* A field's key is its id. */
#define CPU_TIME_KEY ((uint64_t)FIELD_COUNT)

static uint64_t event_key(const char *name)
{
    return hash_text(CPU_TIME_KEY, name);
}

static void add(struct map *map, uint64_t key, uint64_t number)
{
    struct map_entry *entry = map_insert(map, key, NULL);
    entry->number = u64_sum(entry->number, number);
}

/* `guessed` is the share of an inexact cell that was not counted. */
static void add_cell(struct doubts *doubts, uint64_t key, const struct frame *interval,
                     struct cell cell, long double guessed)
{
    struct cell cpu_ns = interval->total.cpu_ns;
    if (cell.quality < QUALITY_SCALED)
        return;
    if (!quality_has_value(cell.quality) && (cpu_ns.value || cpu_ns.quality != QUALITY_EXACT)) {
        add(&doubts->missed_ns, key, interval->elapsed_ns);
        return;
    }
    add(&doubts->amount, key, (uint64_t)(guessed * cell.value));
    add(&doubts->ns, key, (uint64_t)(guessed * interval->elapsed_ns));
}

static void add_cpu_time(struct doubts *doubts, const struct frame *interval)
{
    if (interval->run_number != doubts->run_number) {
        doubts->run_number = interval->run_number;
        doubts->run_intervals = 0;
        doubts->cpu_before_run = doubts_of_cpu_time(doubts);
    }
    add_cell(doubts, CPU_TIME_KEY, interval, interval->total.cpu_ns, 1);
    if (++doubts->run_intervals != interval->exact_cpu_intervals)
        return;
    map_insert(&doubts->amount, CPU_TIME_KEY, NULL)->number = doubts->cpu_before_run.amount;
    map_insert(&doubts->ns, CPU_TIME_KEY, NULL)->number = doubts->cpu_before_run.ns;
    map_insert(&doubts->missed_ns, CPU_TIME_KEY, NULL)->number = doubts->cpu_before_run.missed_ns;
}

void doubts_add(struct doubts *doubts, const struct frame *interval)
{
    const struct row *total = &interval->total;
    add_cpu_time(doubts, interval);
    for (size_t i = 0; i < interval->event_count; i++) {
        const struct frame_event *event = &interval->events[i];
        bool took_turns =
            total->counts[i].quality == QUALITY_SCALED && event->running_ns < event->enabled_ns;
        add_cell(doubts, event_key(event->name), interval, total->counts[i],
                 took_turns ? 1 - (long double)event->running_ns / event->enabled_ns : 1);
    }
    FIELD_FOREACH (id, fields_common(interval->fields, fields_of_kind(FIELD_COUNTER)))
        add_cell(doubts, id, interval,
                 field_table[id].owner == OWNER_MACHINE ? frame_get_machine(interval, id)
                                                        : row_get(interval, total, id),
                 1);
}

void doubts_free(struct doubts *doubts)
{
    map_free(&doubts->amount);
    map_free(&doubts->ns);
    map_free(&doubts->missed_ns);
}

static uint64_t find(const struct map *map, uint64_t key)
{
    const struct map_entry *entry = map_find(map, key);
    return entry ? entry->number : 0;
}

static struct doubt doubt_of(const struct doubts *doubts, uint64_t key)
{
    return (struct doubt){find(&doubts->amount, key), find(&doubts->ns, key),
                          find(&doubts->missed_ns, key)};
}

struct doubt doubts_of_cpu_time(const struct doubts *doubts)
{
    return doubt_of(doubts, CPU_TIME_KEY);
}

struct doubt doubts_of_event(const struct doubts *doubts, const char *name)
{
    return doubt_of(doubts, event_key(name));
}

struct doubt doubts_of_field(const struct doubts *doubts, enum field_id id)
{
    return doubt_of(doubts, id);
}
