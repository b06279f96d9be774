/* What /proc can count of a thread, a process or the machine, and its way into a ledger's cells. */
#pragma once

#include "collect/collection.h"

enum usage_kind {
    USAGE_CPU_NS,
    USAGE_SYSTEM_NS,
    USAGE_SWITCHES,
    USAGE_MIGRATIONS,
    USAGE_MINOR_FAULTS,
    USAGE_MAJOR_FAULTS,
    USAGE_KIND_COUNT,
};

struct usage {
    struct cell of[USAGE_KIND_COUNT];
};

/* CPU time from ticks, as an estimate; no switches or migrations. */
struct usage usage_of_stat(const struct proc_usage *stat);
/* What has been added since `baseline`, which moves up to `now`. */
struct usage usage_advance(struct usage *baseline, const struct usage *now);
struct usage usage_unknown(void);
bool usage_is_zero(const struct usage *usage);
/* Makes every cell at most this good. */
void usage_limit_quality(struct usage *usage, enum quality quality);

/* To the total, for the measures whose total is from /proc. */
void usage_add_to_total(const struct usage *usage, const struct measures *measures,
                        struct ledger *ledger);
/* To the task's row, for the measures that its own counters do not supply. */
void usage_add_to_task(const struct usage *usage, const struct measures *measures,
                       struct ledger *ledger, struct task *task);
