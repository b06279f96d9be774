#include "collect/budget.h"

#include "collect/cost.h"

/* Of one CPU, for all expenses together. */
#define STRICT_PER_MILLE 10
#define LOOSE_PER_MILLE 36
/* A storm of forks can cost more than all of it. To drop what is cheap would not mend that. */
#define LEAST_ROOM_PER_MILLE 2

static const struct {
    unsigned limit_per_mille; /* of one CPU, for this expense alone */
    bool makes_rows_exact;    /* so --exact keeps it at any cost */
} expenses[EXPENSE_COUNT] = {
    [EXPENSE_SWITCH_RECORDS] = {LOOSE_PER_MILLE, true},
    [EXPENSE_FOLLOWED_TASKS] = {30, true},
    [EXPENSE_MIGRATIONS] = {1, true},
    [EXPENSE_THREADS] = {1, true},
    [EXPENSE_WAITS] = {6, false},
    [EXPENSE_SYSCALLS] = {1, false},
    [EXPENSE_NET] = {1, false},
    [EXPENSE_COUNTER_READS] = {30, true},
    [EXPENSE_QUEUE_CHECKS] = {10, true},
    [EXPENSE_FAULTS] = {5, true},
    [EXPENSE_WAKEUP_FLAGS] = {10, false},
};

uint64_t budget_limit_ns(enum expense expense, uint64_t elapsed_ns)
{
    return elapsed_ns / 1000 * expenses[expense].limit_per_mille;
}

/* Samples are billed as on a CPU that is busy all the time. */
static uint64_t room_for_expenses_ns(const struct bill *bill)
{
    uint64_t step_ns = bill->elapsed_ns / 1000;
    if (!bill->budget.strict)
        return step_ns * LOOSE_PER_MILLE;
    uint64_t samples_ns =
        bill->elapsed_ns / NS_PER_MS * bill->budget.sample_hz * COST_OF_INTERRUPT_NS / 1000;
    return u64_max(u64_excess(step_ns * STRICT_PER_MILLE, samples_ns + bill->standing_ns),
                   step_ns * LEAST_ROOM_PER_MILLE);
}

expense_set budget_drops(const struct bill *bill)
{
    expense_set drops = 0;
    uint64_t left_ns = room_for_expenses_ns(bill);
    for (enum expense expense = 0; expense < EXPENSE_COUNT; expense++) {
        if (bill->budget.exact && expenses[expense].makes_rows_exact)
            continue;
        uint64_t room_ns = u64_min(left_ns, budget_limit_ns(expense, bill->elapsed_ns));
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

bool budget_allows(struct budget budget, enum expense expense, uint64_t cost_ns,
                   uint64_t elapsed_ns, bool dropped)
{
    struct bill bill = {budget, elapsed_ns, .dropped = dropped ? EXPENSE_BIT(expense) : 0};
    bill.cost_ns[expense] = cost_ns;
    return !budget_drops(&bill);
}
