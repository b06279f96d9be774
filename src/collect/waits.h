/*
 * Waiting time: the stack at a task's switch-out, weighed by the time until it runs again. A wait
 * that outlasts an interval is charged to each interval in turn.
 */
#pragma once

#include "collect/collection.h"
#include "collect/trace.h"

struct waits {
    struct collection *collection;
    struct symbols *symbols;
    struct map by_task; /* by task id */
};

void waits_begin(struct waits *waits, struct task *task, const struct trace *trace, int cpu,
                 uint64_t time_ns);
void waits_end(struct waits *waits, const struct task *task, uint64_t time_ns);
/* Charges those that are still waiting, up to the end of the ledger. */
void waits_cut(struct waits *waits, struct ledger *ledger);
/* Forgets them all, as after lost records, when any may have ended unseen. */
void waits_clear(struct waits *waits);
