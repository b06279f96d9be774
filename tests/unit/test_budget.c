/* Which of the default expenses a busy CPU drops, and in which order. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "collect/budget.h"

#define READS EXPENSE_BIT(EXPENSE_COUNTER_READS)
#define CHECKS EXPENSE_BIT(EXPENSE_QUEUE_CHECKS)
#define FLAGS EXPENSE_BIT(EXPENSE_WAKEUP_FLAGS)

/* A second's costs, in ms. */
static struct bill bill_of(uint64_t reads, uint64_t checks, uint64_t flags)
{
    return (struct bill){.elapsed_ns = NS_PER_S,
                         .cost_ns = {[EXPENSE_COUNTER_READS] = reads * NS_PER_MS,
                                     [EXPENSE_QUEUE_CHECKS] = checks * NS_PER_MS,
                                     [EXPENSE_WAKEUP_FLAGS] = flags * NS_PER_MS}};
}

static expense_set drops_of(struct bill bill)
{
    return budget_drops(&bill);
}

static void each_expense_has_a_limit_and_returns_at_half_of_it(void **state)
{
    (void)state;
    static const uint64_t limits_ms[EXPENSE_COUNT] = {36, 30, 30, 10, 10};
    for (enum expense expense = 0; expense < EXPENSE_COUNT; expense++) {
        uint64_t limit_ns = limits_ms[expense] * NS_PER_MS;
        assert_true(budget_allows(expense, limit_ns, NS_PER_S, false));
        assert_false(budget_allows(expense, limit_ns + 1, NS_PER_S, false));
        assert_true(budget_allows(expense, limit_ns / 2, NS_PER_S, true));
        assert_false(budget_allows(expense, limit_ns / 2 + 1, NS_PER_S, true));
    }
}

static void expenses_that_fit_alone_but_not_together_go_in_order(void **state)
{
    (void)state;
    assert_int_equal(drops_of(bill_of(20, 8, 8)), 0);
    assert_int_equal(drops_of(bill_of(25, 8, 8)), FLAGS);
    assert_int_equal(drops_of(bill_of(29, 8, 8)), CHECKS | FLAGS);
    assert_int_equal(drops_of(bill_of(31, 8, 8)), READS);
}

static void exact_keeps_what_makes_rows_exact(void **state)
{
    (void)state;
    struct bill bill = bill_of(500, 200, 200);
    assert_int_equal(drops_of(bill), READS | CHECKS | FLAGS);
    bill.exact = true;
    assert_int_equal(drops_of(bill), FLAGS);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_expense_has_a_limit_and_returns_at_half_of_it),
        cmocka_unit_test(expenses_that_fit_alone_but_not_together_go_in_order),
        cmocka_unit_test(exact_keeps_what_makes_rows_exact),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
