/* What each way of reading costs, and the choice that follows: docs/reference/performance.md. */
#pragma once

#include "base/common.h"

#define COST_OF_WALKED_TASK_NS 700
#define COST_OF_FETCHED_TASK_NS 1500
#define COST_OF_TAKING_FLAGS_NS 150000
#define COST_OF_HOOKED_WAKEUP_NS 120
#define COST_OF_CHARGED_FAULT_NS 200
#define COST_OF_MIGRATION_REPORT_NS 400
#define COST_OF_HOOKED_LIFE_NS 2000 /* a birth, an exit and a free */
#define COST_OF_HOOKED_SWITCH_NS 140
#define COST_OF_COUNTER_READ_NS 170

/* A chosen target of up to this many tasks is fetched whole, and the machine is left alone. */
#define MOST_TASKS_FETCHED_WHOLE 256

/* What the machine did in the last interval. */
struct workload {
    uint64_t tasks;
    uint64_t working_tasks;
    uint64_t switches;
};

/* Whether flagging the tasks that wake, and fetching those, is cheaper than walking all. */
static inline bool flags_are_cheaper(const struct workload *last, bool flagging)
{
    uint64_t flags_ns = COST_OF_TAKING_FLAGS_NS + last->working_tasks * COST_OF_FETCHED_TASK_NS +
                        last->switches * COST_OF_HOOKED_WAKEUP_NS;
    return (flagging ? 1 : 2) * flags_ns < last->tasks * COST_OF_WALKED_TASK_NS;
}
