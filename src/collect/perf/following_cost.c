#include "collect/perf/following_cost.h"

#include "collect/budget.h"
#include "collect/cost.h"

#define OFTEN_PER_S 1000

/* A task whose own CPU time could pay for its switches is free. */
static uint64_t cost_ns(struct budget budget, uint64_t switches, uint64_t cpu_ns)
{
    uint64_t ns = switches * COST_OF_FOLLOWED_SWITCH_NS;
    return budget_allows(budget, EXPENSE_FOLLOWED_TASKS, ns, cpu_ns, false) ? 0 : ns;
}

static uint64_t cost_of_row_ns(struct budget budget, const struct interval *interval, size_t row)
{
    const struct cell *usage = interval->rows.items[row].usage.of;
    return cost_ns(budget, usage[USAGE_SWITCHES].value, usage[USAGE_CPU_NS].value);
}

bool following_cost_is_limited(const struct context *context)
{
    return !context->run->exact && !scope_is_named(&context->scope);
}

bool following_cost_rules_out(struct context *context, const struct task *task)
{
    struct proc_schedstat times;
    if (!following_cost_is_limited(context) ||
        !procfs_read_schedstat(&context->procfs, task->process->pid, task->tid, &times))
        return false;
    uint64_t age_ns = u64_excess(os_now_ns(context->port.os, CLOCK_BOOTTIME),
                                 task->start_ticks * context->procfs.tick_ns);
    return cost_ns(context->run->budget, times.runs, times.cpu_ns) &&
           times.runs > (age_ns / NS_PER_S + 1) * OFTEN_PER_S;
}

struct spender {
    struct task *task;
    uint64_t cost_ns;
};

static int compare_costliest_first(const void *a, const void *b)
{
    return ORDER(((const struct spender *)b)->cost_ns, ((const struct spender *)a)->cost_ns);
}

static bool fits(const struct following_cost *cost, uint64_t more_ns, bool with_margin)
{
    return budget_allows(cost->budget, EXPENSE_FOLLOWED_TASKS, cost->spent_ns + more_ns,
                         cost->elapsed_ns, with_margin);
}

/* Tasks leave until the rest fit with the budget's margin, and join only within that margin. */
struct following_cost following_cost_review(struct budget budget, const struct interval *interval,
                                            task_list *too_costly)
{
    struct following_cost cost = {interval_elapsed_ns(interval), 0, budget};
    VEC(struct spender) spenders = {0};
    for (size_t row = 0; row < interval->tasks.count; row++) {
        struct spender spender = {interval->tasks.items[row],
                                  cost_of_row_ns(budget, interval, row)};
        if (!spender.task->followed || spender.task->ended_ns || !spender.cost_ns)
            continue;
        cost.spent_ns += spender.cost_ns;
        vec_push(&spenders, spender);
    }
    if (!fits(&cost, 0, false)) {
        vec_sort(&spenders, compare_costliest_first);
        for (size_t i = 0; i < spenders.count && !fits(&cost, 0, true); i++) {
            cost.spent_ns -= spenders.items[i].cost_ns;
            vec_push(too_costly, task_retain(spenders.items[i].task));
        }
    }
    vec_free(&spenders);
    return cost;
}

bool following_cost_admit(struct following_cost *cost, const struct interval *interval, size_t row)
{
    uint64_t ns = cost_of_row_ns(cost->budget, interval, row);
    if (ns && !fits(cost, ns, true))
        return false;
    cost->spent_ns += ns;
    return true;
}
