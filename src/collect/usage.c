#include "collect/usage.h"

struct usage usage_of_stat(const struct proc_usage *stat)
{
    return (struct usage){{
        [USAGE_CPU_NS] = {stat->user_ns + stat->system_ns, QUALITY_ESTIMATED},
        [USAGE_SYSTEM_NS] = {stat->system_ns, QUALITY_ESTIMATED},
        [USAGE_SWITCHES] = CELL_GAP,
        [USAGE_MIGRATIONS] = CELL_GAP,
        [USAGE_MINOR_FAULTS] = {stat->minor_faults, QUALITY_EXACT},
        [USAGE_MAJOR_FAULTS] = {stat->major_faults, QUALITY_EXACT},
    }};
}

struct usage usage_unknown(void)
{
    struct usage unknown = {0};
    usage_limit_quality(&unknown, QUALITY_NOT_COUNTED);
    return unknown;
}

struct usage usage_advance(struct usage *baseline, const struct usage *now)
{
    struct usage added;
    for (size_t kind = 0; kind < USAGE_KIND_COUNT; kind++) {
        struct cell *before = &baseline->of[kind];
        enum quality quality = quality_worse(before->quality, now->of[kind].quality);
        uint64_t delta = u64_excess(now->of[kind].value, before->value);
        added.of[kind] = (struct cell){quality_has_value(quality) ? delta : 0, quality};
        *before = (struct cell){before->value + delta, now->of[kind].quality};
    }
    return added;
}

bool usage_is_zero(const struct usage *usage)
{
    for (size_t kind = 0; kind < USAGE_KIND_COUNT; kind++)
        if (usage->of[kind].value)
            return false;
    return true;
}

void usage_limit_quality(struct usage *usage, enum quality quality)
{
    for (size_t kind = 0; kind < USAGE_KIND_COUNT; kind++)
        usage->of[kind].quality = quality_worse(usage->of[kind].quality, quality);
}

static struct cell cell_for(const struct usage *usage, enum event_role role)
{
    static const enum usage_kind kinds[] = {
        [ROLE_CPU_TIME] = USAGE_CPU_NS,           [ROLE_SWITCHES] = USAGE_SWITCHES,
        [ROLE_MIGRATIONS] = USAGE_MIGRATIONS,     [ROLE_FAULTS] = USAGE_MINOR_FAULTS,
        [ROLE_MINOR_FAULTS] = USAGE_MINOR_FAULTS, [ROLE_MAJOR_FAULTS] = USAGE_MAJOR_FAULTS,
    };
    struct cell cell = usage->of[kinds[role]];
    if (role == ROLE_FAULTS)
        ledger_add(&cell, usage->of[USAGE_MAJOR_FAULTS]);
    return cell;
}

static void add_system_time(const struct usage *usage, struct cell *cells)
{
    if (quality_has_value(usage->of[USAGE_SYSTEM_NS].quality))
        ledger_add(&cells[SLOT_SYSTEM], usage->of[USAGE_SYSTEM_NS]);
}

void usage_add_to_total(const struct usage *usage, const struct measures *measures,
                        struct ledger *ledger)
{
    MEASURES_FOREACH (slot, measures)
        if (measures->slots[slot].total_from == FROM_PROC)
            ledger_add(&ledger->total[slot], cell_for(usage, measures->slots[slot].event.role));
    if (measures->slots[SLOT_CPU].total_from == FROM_PROC)
        add_system_time(usage, ledger->total);
}

void usage_add_to_task(const struct usage *usage, const struct measures *measures,
                       struct ledger *ledger, struct task *task)
{
    struct cell *cells = ledger_task(ledger, task);
    MEASURES_FOREACH (slot, measures) {
        const struct measure *measure = &measures->slots[slot];
        bool has_counter = (measure->rows_from & FROM_THREADS) && task->counted_ns;
        if ((measure->rows_from & FROM_PROC) && !has_counter)
            ledger_add(&cells[slot], cell_for(usage, measure->event.role));
    }
    add_system_time(usage, cells);
}
