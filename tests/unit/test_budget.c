/* Which of the default expenses a busy CPU drops, and in which order. */
#include "collect/budget.h"
#include "tests/support/kernel_bpf.h"
#include "tests/support/watch.h"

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

/* Ends an interval of 100 ms in which CPU 0 has switched at that rate. */
static void switch_at(struct watch *watch, uint64_t per_s)
{
    uint64_t count = per_s / 10;
    for (uint64_t i = 0; i < count; i++) {
        kernel_switch(&watch->kernel, 0, i % 2 ? APP : OTHER);
        kernel_advance(&watch->kernel, (100 - WATCH_PATIENCE_MS) * NS_PER_MS / count);
    }
    watch_cut(watch);
}

/* On a kernel that has moved a queued sleeper, so that waits for a CPU are checked. */
static void start_bpf(struct watch *watch)
{
    watch->kernel.version = 612;
    kernel_allow_bpf(&watch->kernel);
    watch->config.source = SOURCE_BPF;
    watch_start(watch, "alignment-faults,emulation-faults");
    watch->kernel.program->facts.sleepers_moved++;
    watch_cut(watch);
}

static void assert_running(struct watch *watch, bool reads, bool checks)
{
    assert_int_equal(!traced_cpu_at(watch->kernel.program, 0)->governed, reads);
    assert_int_equal(program_has_hook(watch->kernel.program, HOOK_QUEUES), checks);
}

static void the_bpf_source_drops_its_hook_before_its_counters(void **state)
{
    struct watch *watch = *state;
    start_bpf(watch);
    switch_at(watch, 50000);
    assert_running(watch, true, true);
    switch_at(watch, 81000); /* each is within its own limit */
    assert_running(watch, true, false);
    switch_at(watch, 200000);
    assert_running(watch, false, false);
    assert_false(traced_cpu_at(watch->kernel.program, 1)->governed);
    switch_at(watch, 10000);
    assert_running(watch, true, true);
}

static void what_was_asked_for_is_not_dropped(void **state)
{
    struct watch *watch = *state;
    watch_attach(watch, APP);
    watch->config.fields = fields_union(watch->config.fields, fields_of_probe(PROBE_WAITS));
    start_bpf(watch);
    switch_at(watch, 200000);
    assert_running(watch, true, true);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_expense_has_a_limit_and_returns_at_half_of_it),
        cmocka_unit_test(expenses_that_fit_alone_but_not_together_go_in_order),
        cmocka_unit_test(exact_keeps_what_makes_rows_exact),
        WATCH_TEST(the_bpf_source_drops_its_hook_before_its_counters),
        WATCH_TEST(what_was_asked_for_is_not_dropped),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
