#include "collect/perf/switch_budget.h"

#include "collect/cost.h"

/* Of a task's own CPU time, below which it is free, and of one CPU for all the others. */
#define BUDGET_PERCENT 3
#define OFTEN_PER_S 1000

static uint64_t cost_ns(uint64_t switches, uint64_t cpu_ns)
{
    uint64_t ns = switches * COST_OF_FOLLOWED_SWITCH_NS;
    return ns > cpu_ns / 100 * BUDGET_PERCENT ? ns : 0;
}

static uint64_t cost_of_row_ns(const struct interval *interval, size_t row)
{
    const struct cell *usage = interval->rows.items[row].usage.of;
    return cost_ns(usage[USAGE_SWITCHES].value, usage[USAGE_CPU_NS].value);
}

bool switch_budget_applies(const struct context *context)
{
    return !context->exact && !scope_is_named(&context->scope);
}

bool switch_budget_rules_out(struct context *context, const struct task *task)
{
    struct proc_schedstat times;
    if (!switch_budget_applies(context) ||
        !procfs_read_schedstat(&context->procfs, task->process->pid, task->tid, &times))
        return false;
    uint64_t age_ns = u64_excess(os_now_ns(context->port.os, CLOCK_BOOTTIME),
                                 task->start_ticks * context->procfs.tick_ns);
    return cost_ns(times.runs, times.cpu_ns) && times.runs > (age_ns / NS_PER_S + 1) * OFTEN_PER_S;
}

struct spender {
    struct task *task;
    uint64_t cost_ns;
};

static int compare_costliest_first(const void *a, const void *b)
{
    return ORDER(((const struct spender *)b)->cost_ns, ((const struct spender *)a)->cost_ns);
}

/* Tasks leave above the whole budget and join below half of it, so that none flaps. */
struct switch_budget switch_budget_review(const struct interval *interval, task_list *too_costly)
{
    struct switch_budget budget = {interval_elapsed_ns(interval) / 100 * BUDGET_PERCENT, 0};
    VEC(struct spender) spenders = {0};
    for (size_t row = 0; row < interval->tasks.count; row++) {
        struct spender spender = {interval->tasks.items[row], cost_of_row_ns(interval, row)};
        if (!spender.task->followed || spender.task->ended_ns || !spender.cost_ns)
            continue;
        budget.spent_ns += spender.cost_ns;
        vec_push(&spenders, spender);
    }
    if (budget.spent_ns > budget.whole_ns) {
        vec_sort(&spenders, compare_costliest_first);
        for (size_t i = 0; budget.spent_ns > budget.whole_ns / 2; i++) {
            budget.spent_ns -= spenders.items[i].cost_ns;
            vec_push(too_costly, task_retain(spenders.items[i].task));
        }
    }
    vec_free(&spenders);
    return budget;
}

bool switch_budget_admit(struct switch_budget *budget, const struct interval *interval, size_t row)
{
    uint64_t ns = cost_of_row_ns(interval, row);
    if (ns && budget->spent_ns + ns > budget->whole_ns / 2)
        return false;
    budget->spent_ns += ns;
    return true;
}
