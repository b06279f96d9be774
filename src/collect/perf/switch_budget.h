/*
 * A task with perf events of its own pays for them at every switch. Where nobody chose the task,
 * that cost is limited: tasks that run long between switches are free, and the rest share a budget.
 * The budget is for them all, since tasks that wait for each other add up their delays.
 */
#pragma once

#include "collect/context.h"

struct switch_budget {
    uint64_t whole_ns, spent_ns; /* in one interval */
};

/* False for a chosen process or command, and with --exact. */
bool switch_budget_applies(const struct context *context);
/* Whether a task has switched so often, over its life, that it should not be followed untried. */
bool switch_budget_rules_out(struct context *context, const struct task *task);

/* What the followed tasks spent in the interval. Lists those that must be let go, if any. */
struct switch_budget switch_budget_review(const struct interval *interval, task_list *too_costly);
/* Spends what following that row's task would have cost, or returns false if there is no room. */
bool switch_budget_admit(struct switch_budget *budget, const struct interval *interval, size_t row);
