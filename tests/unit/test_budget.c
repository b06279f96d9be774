/* Which of the default expenses a busy CPU drops, and in which order. */
#include "app/alarm.h"
#include "collect/budget.h"
#include "tests/support/kernel_bpf.h"
#include "tests/support/watch.h"

#define LOOSE ((struct budget){0})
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
    static const uint64_t limits_ms[EXPENSE_COUNT] = {36, 30, 1, 1, 6, 1, 1, 30, 10, 5, 10};
    for (enum expense expense = 0; expense < EXPENSE_COUNT; expense++) {
        uint64_t limit_ns = limits_ms[expense] * NS_PER_MS;
        assert_true(budget_allows(LOOSE, expense, limit_ns, NS_PER_S, false));
        assert_false(budget_allows(LOOSE, expense, limit_ns + 1, NS_PER_S, false));
        assert_true(budget_allows(LOOSE, expense, limit_ns / 2, NS_PER_S, true));
        assert_false(budget_allows(LOOSE, expense, limit_ns / 2 + 1, NS_PER_S, true));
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
    bill.budget.exact = true;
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
    assert_running(watch, true, false); /* the probe's own hook checks the waits */
    assert_true(program_has_hook(watch->kernel.program, HOOK_OF_PROBE + PROBE_WAITS));
}

static void a_strict_budget_pays_for_samples_and_standing_hooks_first(void **state)
{
    (void)state;
    struct bill bill = bill_of(7, 0, 0);
    bill.budget = (struct budget){.strict = true, .sample_hz = SAMPLING_UNASKED_HZ};
    assert_int_equal(drops_of(bill), 0);
    bill.standing_ns = NS_PER_MS;
    assert_int_equal(drops_of(bill), READS);
    bill.budget.sample_hz = 0;
    assert_int_equal(drops_of(bill), 0);
    bill.budget.sample_hz = SAMPLING_DEFAULT_HZ;
    assert_int_equal(drops_of(bill), READS);
}

#define WAITS PROBE_BIT(PROBE_WAITS)
#define SYSCALLS PROBE_BIT(PROBE_SYSCALLS)
#define NET PROBE_BIT(PROBE_NET)

static void start_alert(struct watch *watch, enum alertness alertness)
{
    kernel_allow_bpf(&watch->kernel);
    watch->config.source = SOURCE_BPF;
    watch->config.strict_budget = true;
    watch->config.unasked_sample_hz = SAMPLING_UNASKED_HZ;
    watch->config.interval_ns = NS_PER_S;
    watch->config.fields = FIELDS_DEFAULT;
    watch_start(watch, "page-faults");
    watch_cut(watch);
    collector_set_alertness(watch->collector, alertness);
}

/* Ends a second in which CPU 0 has switched so often. Returns the probes that its frame has. */
static probe_set second_with(struct watch *watch, uint64_t switches)
{
    for (uint64_t i = 0; i < switches; i++) {
        kernel_switch(&watch->kernel, 0, i % 2 ? APP : OTHER);
        kernel_advance(&watch->kernel, (1000 - WATCH_PATIENCE_MS) * NS_PER_MS / switches);
    }
    return probes_of_frame_fields(watch_cut(watch)->fields);
}

static probe_set attached(const struct watch *watch)
{
    return watch->kernel.program->attached >> HOOK_OF_PROBE;
}

static void count_turns(struct watch *watch, unsigned seconds, unsigned turns[PROBE_COUNT])
{
    second_with(watch, 10);
    for (unsigned i = 0; i < seconds; i++) {
        for (probe_set on = second_with(watch, 10); on;)
            turns[probes_pop(&on)]++;
        assert_true(fields_have(watch->frame->fields, FIELD_ASLEEP_FOR_NS));
        assert_int_equal(watch->frame->notes.count, 0);
    }
}

static void a_quiet_screen_has_waits_and_net_always_and_calls_in_turns(void **state)
{
    unsigned turns[PROBE_COUNT] = {0};
    start_alert(*state, ALERTNESS_FULL);
    count_turns(*state, 9, turns);
    assert_memory_equal(
        turns, ((unsigned[PROBE_COUNT]){[PROBE_WAITS] = 9, [PROBE_NET] = 9, [PROBE_SYSCALLS] = 3}),
        sizeof turns);
}

static void a_quiet_recorder_runs_each_probe_for_one_second_in_fifteen(void **state)
{
    unsigned turns[PROBE_COUNT] = {0};
    start_alert(*state, ALERTNESS_LOW);
    count_turns(*state, 30, turns);
    assert_memory_equal(
        turns, ((unsigned[PROBE_COUNT]){[PROBE_WAITS] = 2, [PROBE_NET] = 2, [PROBE_SYSCALLS] = 2}),
        sizeof turns);
}

static void other_runs_get_no_probe(void **state)
{
    struct watch *watch = *state;
    start_alert(watch, ALERTNESS_NONE);
    assert_int_equal(second_with(watch, 10) | second_with(watch, 10), 0);
    assert_false(fields_have(watch->frame->fields, FIELD_ASLEEP_FOR_NS));
    assert_int_equal(watch->kernel.program->loaded >> HOOK_OF_PROBE, 0);
}

static void a_chosen_process_gets_the_probes_too(void **state)
{
    struct watch *watch = *state;
    watch_attach(watch, APP);
    start_alert(watch, ALERTNESS_FULL);
    second_with(watch, 10);
    assert_int_equal(second_with(watch, 10), WAITS | SYSCALLS | NET);
}

static void a_launched_command_gets_only_the_search_for_owners(void **state)
{
    struct watch *watch = *state;
    watch_choose_app(watch, TARGET_COMMAND);
    start_alert(watch, ALERTNESS_FULL);
    assert_int_equal(second_with(watch, 10) | second_with(watch, 10), 0);
    assert_true(fields_have(watch->frame->unasked, FIELD_WAITS_FOR));
}

static void waits_go_in_a_storm_of_switches_and_the_search_for_owners_stays(void **state)
{
    struct watch *watch = *state;
    start_alert(watch, ALERTNESS_FULL);
    second_with(watch, 10);
    assert_true(second_with(watch, 5000) & WAITS);
    second_with(watch, 50000);
    assert_false(attached(watch) & WAITS);
    assert_false(second_with(watch, 50000) & WAITS);
    assert_true(fields_have(watch->frame->fields, FIELD_WAITS_FOR));
    second_with(watch, 10);
    assert_true(second_with(watch, 10) & WAITS);
}

/* As the hook does when the allowance is spent. */
static void cut_off(struct watch *watch, enum probe_id id)
{
    struct program *program = watch->kernel.program;
    assert_true(program->settings.probes[id].allowance > 0);
    program->settings.probes[id].cut_ns = traced_clock_ns(program);
    collector_poll(watch->collector);
    assert_false(attached(watch) & PROBE_BIT(id));
}

static void a_probe_that_is_cut_off_goes_at_once_and_its_cells_are_marked(void **state)
{
    struct watch *watch = *state;
    start_alert(watch, ALERTNESS_FULL);
    second_with(watch, 10);
    cut_off(watch, PROBE_SYSCALLS);
    cut_off(watch, PROBE_WAITS);
    assert_int_equal(second_with(watch, 10), SYSCALLS | NET);
    assert_int_equal((frame_field_ns(watch->frame, FIELD_SYSCALLS) + NS_PER_MS / 2) / NS_PER_MS,
                     WATCH_PATIENCE_MS);
    assert_cell(row_get(watch->frame, watch_row(watch, APP), FIELD_SYSCALLS), 0, QUALITY_ESTIMATED);
    assert_int_equal(watch_row(watch, APP)->cpu_ns.quality, QUALITY_EXACT);
    assert_int_equal(second_with(watch, 10), WAITS | NET);
}

static void a_probe_that_is_asked_for_loses_its_allowance(void **state)
{
    struct watch *watch = *state;
    start_alert(watch, ALERTNESS_FULL);
    second_with(watch, 10);
    collector_want(watch->collector, fields_union(FIELDS_DEFAULT, FIELDS_WAITS));
    watch_take(watch);
    assert_int_equal(watch->kernel.program->settings.probes[PROBE_WAITS].allowance, 0);
    assert_true(second_with(watch, 50000) & second_with(watch, 50000) & WAITS);
}

static void a_refused_probe_leaves_the_others_and_no_note(void **state)
{
    struct watch *watch = *state;
    watch->kernel.bpf.refused_hooks = NET << HOOK_OF_PROBE;
    start_alert(watch, ALERTNESS_FULL);
    second_with(watch, 10);
    assert_int_equal(second_with(watch, 10), WAITS | SYSCALLS);
    assert_int_equal(watch->frame->notes.count, 0);
}

static void a_crowd_gets_a_probe_only_on_suspicion(void **state)
{
    struct watch *watch = *state;
    watch->kernel.bpf.sleepers = 5000;
    start_alert(watch, ALERTNESS_FULL);
    assert_int_equal(second_with(watch, 10) | second_with(watch, 10), 0);
    assert_int_equal(watch->kernel.program->loaded >> HOOK_OF_PROBE, 0);
}

/* For how many of those seconds it records more. */
static unsigned alarmed_for(struct alarm *alarm, uint32_t causes, unsigned from_s, unsigned to_s)
{
    unsigned seconds = 0;
    for (uint64_t now_s = from_s; now_s < to_s; now_s++)
        seconds += alarm_update(alarm, causes, now_s * NS_PER_S);
    return seconds;
}

static void the_recorder_rests_longer_for_a_trouble_that_lasts(void **state)
{
    (void)state;
    struct alarm alarm = {0};
    assert_int_equal(alarmed_for(&alarm, 0, 0, 100), 0);
    assert_int_equal(alarmed_for(&alarm, 1, 100, 120), 10);
    assert_int_equal(alarmed_for(&alarm, 3, 120, 170), 0);
    assert_int_equal(alarmed_for(&alarm, 3, 170, 780), 10);
    assert_int_equal(alarmed_for(&alarm, 3, 780, 800), 10);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_expense_has_a_limit_and_returns_at_half_of_it),
        cmocka_unit_test(expenses_that_fit_alone_but_not_together_go_in_order),
        cmocka_unit_test(exact_keeps_what_makes_rows_exact),
        WATCH_TEST(the_bpf_source_drops_its_hook_before_its_counters),
        WATCH_TEST(what_was_asked_for_is_not_dropped),
        cmocka_unit_test(a_strict_budget_pays_for_samples_and_standing_hooks_first),
        WATCH_TEST(a_quiet_screen_has_waits_and_net_always_and_calls_in_turns),
        WATCH_TEST(a_quiet_recorder_runs_each_probe_for_one_second_in_fifteen),
        WATCH_TEST(other_runs_get_no_probe),
        WATCH_TEST(a_chosen_process_gets_the_probes_too),
        WATCH_TEST(a_launched_command_gets_only_the_search_for_owners),
        WATCH_TEST(waits_go_in_a_storm_of_switches_and_the_search_for_owners_stays),
        WATCH_TEST(a_probe_that_is_cut_off_goes_at_once_and_its_cells_are_marked),
        WATCH_TEST(a_probe_that_is_asked_for_loses_its_allowance),
        WATCH_TEST(a_refused_probe_leaves_the_others_and_no_note),
        WATCH_TEST(a_crowd_gets_a_probe_only_on_suspicion),
        cmocka_unit_test(the_recorder_rests_longer_for_a_trouble_that_lasts),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
