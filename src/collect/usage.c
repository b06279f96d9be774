#include "collect/usage.h"

/* Below this, a difference between two spans is part of an interval's read error. */
#define LEAST_MARKED_SKEW_NS NS_PER_MS
/* Scaled counts no longer add up to the kernel's totals, so small differences are only marked. */
#define LEAST_SCALED_SKEW_NS (5 * NS_PER_MS)

enum usage_kind usage_kind_of(enum event_role role)
{
    static const enum usage_kind kinds[] = {
        [ROLE_CPU_TIME] = USAGE_CPU_NS,           [ROLE_SWITCHES] = USAGE_SWITCHES,
        [ROLE_MIGRATIONS] = USAGE_MIGRATIONS,     [ROLE_FAULTS] = USAGE_FAULTS,
        [ROLE_MINOR_FAULTS] = USAGE_MINOR_FAULTS, [ROLE_MAJOR_FAULTS] = USAGE_MAJOR_FAULTS,
    };
    return kinds[role];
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

void usage_merge(struct usage *sum, const struct usage *more, unsigned kinds)
{
    for (size_t kind = 0; kind < USAGE_KIND_COUNT; kind++)
        if (kinds & USAGE_BIT(kind))
            cell_merge(&sum->of[kind], more->of[kind]);
}

void usage_mark(struct usage *usage, struct cell mark, unsigned kinds)
{
    for (size_t kind = 0; kind < USAGE_KIND_COUNT; kind++)
        if (kinds & USAGE_BIT(kind))
            cell_merge(&usage->of[kind], mark);
}

void usage_subtract(struct usage *usage, const struct usage *part)
{
    for (size_t kind = 0; kind < USAGE_KIND_COUNT; kind++)
        usage->of[kind].value = u64_excess(usage->of[kind].value, part->of[kind].value);
}

bool usage_is_zero(const struct usage *usage)
{
    for (size_t kind = 0; kind < USAGE_KIND_COUNT; kind++)
        if (usage->of[kind].value)
            return false;
    return true;
}

bool usage_fit_to_interval(struct usage *usage, uint64_t span_ns, uint64_t elapsed_ns,
                           bool may_scale)
{
    uint64_t skew_ns = u64_max(span_ns, elapsed_ns) - u64_min(span_ns, elapsed_ns);
    /* Half of the 1% is left for the lag of a running thread's CPU time. */
    if (skew_ns <= u64_max(elapsed_ns / 200, LEAST_MARKED_SKEW_NS))
        return false;
    bool scales = may_scale && span_ns && skew_ns > LEAST_SCALED_SKEW_NS;
    for (size_t kind = 0; kind < USAGE_KIND_COUNT; kind++) {
        struct cell *cell = &usage->of[kind];
        if (!cell->value)
            continue;
        if (scales)
            cell->value =
                (uint64_t)((double)cell->value * (double)elapsed_ns / (double)span_ns + .5);
        cell->quality = quality_worse(cell->quality, scales ? QUALITY_SCALED : QUALITY_ESTIMATED);
    }
    return true;
}
