/*
 * The scheduler's account of a thread, a process or the machine: running totals that the kernel
 * keeps anyway. /proc and the BPF program both read it; this turns it into an interval's share.
 */
#pragma once

#include "event/event.h"
#include "model/cell.h"

/* Merged into a cell, a gap says that some of its count is missing, a doubt that it is inexact. */
#define CELL_GAP ((struct cell){0, QUALITY_NOT_COUNTED})
#define CELL_DOUBT ((struct cell){0, QUALITY_ESTIMATED})

static inline bool cell_is_exact(struct cell cell)
{
    return cell.quality == QUALITY_EXACT;
}

/* Unlike cell_add, keeps a gap as the worst quality until cell_close. */
static inline void cell_merge(struct cell *cell, struct cell more)
{
    cell->value = u64_sum(cell->value, more.value);
    cell->quality = quality_worse(cell->quality, more.quality);
}

/* What was counted in spite of a gap is an estimate; a gap alone has no value. */
static inline struct cell cell_close(struct cell cell)
{
    if (cell.value && !quality_has_value(cell.quality))
        cell.quality = QUALITY_ESTIMATED;
    return cell;
}

/* Estimated rows are off by a tenth at most, so this share of them leaves their total exact. */
#define HARMLESS_ESTIMATED_SHARE 10
/* An event that has waited less for a hardware counter may just not have had its turn. */
#define LONGER_THAN_A_TURN_NS (40 * NS_PER_MS)
/* A counter that ran for less than one part in this many has seen too little to be scaled. */
#define LEAST_COVERAGE_PARTS 100
/* A tick and a switch can take this long, so a shorter turn may miss the task's own code. */
#define LEAST_TELLING_TURN_NS (100 * NS_PER_US)

/* A turn that ends as it begins sees only the kernel, and would scale to a false zero. */
static inline bool turns_saw_enough(uint64_t count, uint64_t enabled_ns, uint64_t running_ns)
{
    return running_ns >= enabled_ns / LEAST_COVERAGE_PARTS &&
           (count || running_ns >= u64_min(enabled_ns, LEAST_TELLING_TURN_NS));
}

static inline struct cell cell_scale_if_seen(uint64_t count, uint64_t enabled_ns,
                                             uint64_t running_ns)
{
    return turns_saw_enough(count, enabled_ns, running_ns)
               ? cell_scale(count, enabled_ns, running_ns)
               : CELL_GAP;
}

/* A running thread's CPU time lags by up to this much. */
#define SCHEDULER_TICK_NS (4 * NS_PER_MS)

enum usage_kind {
    USAGE_CPU_NS,
    USAGE_SYSTEM_NS,
    USAGE_FAULTS,
    USAGE_MINOR_FAULTS,
    USAGE_MAJOR_FAULTS,
    USAGE_SWITCHES,
    USAGE_MIGRATIONS,
    USAGE_RUNQ_NS,
    USAGE_READ_BYTES,
    USAGE_WRITE_BYTES,
    USAGE_CANCELLED_BYTES,
    USAGE_KIND_COUNT,
};

/* Sets of kinds. */
#define USAGE_BIT(kind) (1U << (kind))
#define USAGE_ALL (USAGE_BIT(USAGE_KIND_COUNT) - 1)
/* Those that a process's own totals in /proc have, ended threads included. */
#define USAGE_OF_PROCESS (USAGE_BIT(USAGE_SWITCHES) - 1)
#define USAGE_IO                                                                                   \
    (USAGE_BIT(USAGE_READ_BYTES) | USAGE_BIT(USAGE_WRITE_BYTES) | USAGE_BIT(USAGE_CANCELLED_BYTES))

struct usage {
    struct cell of[USAGE_KIND_COUNT];
};

/* The kind that stands for an event. Not for ROLE_NONE. */
enum usage_kind usage_kind_of(enum event_role role);

/* What has been added since `baseline`, which moves up to `now` and never down. */
struct usage usage_advance(struct usage *baseline, const struct usage *now);
void usage_merge(struct usage *sum, const struct usage *more, unsigned kinds);
void usage_mark(struct usage *usage, struct cell mark, unsigned kinds);
/* Takes `part` away, down to 0. */
void usage_subtract(struct usage *usage, const struct usage *part);
bool usage_is_zero(const struct usage *usage);

/*
 * For an account whose two reads were `span_ns` apart, in an interval of `elapsed_ns`. If that
 * could put its rates 1% off it is marked or, with `may_scale`, stretched to the interval. Returns
 * whether it was.
 */
bool usage_fit_to_interval(struct usage *usage, uint64_t span_ns, uint64_t elapsed_ns,
                           bool may_scale);
