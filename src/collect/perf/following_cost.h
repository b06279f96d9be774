/*
 * A task with perf events of its own pays for them at every switch. Where nobody chose the task,
 * that cost is charged to the budget. Tasks that run long between switches are free. The rest are
 * on one bill, whatever their CPUs, since tasks that wait for each other add up their delays.
 */
#pragma once

#include "collect/context.h"

struct following_cost {
    uint64_t elapsed_ns, spent_ns; /* in one interval */
    struct budget budget;
};

/* False for a chosen process or command, and with --exact. */
bool following_cost_is_limited(const struct context *context);
/* Whether a task has switched so often, over its life, that it should not be followed untried. */
bool following_cost_rules_out(struct context *context, const struct task *task);

/* What the followed tasks spent in the interval. Lists those that must be let go, if any. */
struct following_cost following_cost_review(struct budget budget, const struct interval *interval,
                                            task_list *too_costly);
/* Spends what following that row's task would have cost, or returns false if there is no room. */
bool following_cost_admit(struct following_cost *cost, const struct interval *interval, size_t row);
