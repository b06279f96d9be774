#include "collect/budget.h"

/* Of one CPU, for all expenses together. */
#define BUDGET_PER_MILLE 36

static const struct {
    unsigned limit_per_mille; /* of one CPU, for this expense alone */
    bool makes_rows_exact;    /* so --exact keeps it at any cost */
} expenses[EXPENSE_COUNT] = {
    [EXPENSE_SWITCH_RECORDS] = {BUDGET_PER_MILLE, true},
    [EXPENSE_FOLLOWED_TASKS] = {30, true},
    [EXPENSE_COUNTER_READS] = {30, true},
    [EXPENSE_QUEUE_CHECKS] = {10, true},
    [EXPENSE_WAKEUP_FLAGS] = {10, false},
};

expense_set budget_drops(const struct bill *bill)
{
    expense_set drops = 0;
    uint64_t left_ns = bill->elapsed_ns / 1000 * BUDGET_PER_MILLE;
    for (enum expense expense = 0; expense < EXPENSE_COUNT; expense++) {
        if (bill->exact && expenses[expense].makes_rows_exact)
            continue;
        uint64_t room_ns =
            u64_min(left_ns, bill->elapsed_ns / 1000 * expenses[expense].limit_per_mille);
        /* The margin keeps an expense near its limit from going on and off in turn. */
        if (bill->dropped & EXPENSE_BIT(expense))
            room_ns /= 2;
        if (bill->cost_ns[expense] > room_ns)
            drops |= EXPENSE_BIT(expense);
        else
            left_ns -= bill->cost_ns[expense];
    }
    return drops;
}

bool budget_allows(enum expense expense, uint64_t cost_ns, uint64_t elapsed_ns, bool dropped)
{
    struct bill bill = {.elapsed_ns = elapsed_ns, .dropped = dropped ? EXPENSE_BIT(expense) : 0};
    bill.cost_ns[expense] = cost_ns;
    return !budget_drops(&bill);
}
