/* From Linux 6.3 the samplers of one software event get the id and the time of the first of them.
 */
#include "tests/support/watch.h"

#define FOREIGN_ID 987654

static const int64_t clock_leads_ns[] = {0, -30 * (int64_t)NS_PER_MS, 30 * NS_PER_MS,
                                         -500 * (int64_t)NS_PER_S, 500 * NS_PER_S};

static void the_profile_and_the_counters_both_see_every_switch(void **state)
{
    struct watch *watch = *state;
    watch->config.source = SOURCE_CPU;
    watch_sample(watch, "context-switches", 1);
    watch_start(watch, "context-switches");
    for (int i = 0; i < 10; i++) {
        watch_run(watch, 0, APP, 0, 1);
        watch_run(watch, 0, 0, 0, 1);
    }
    const struct frame *frame = watch_cut(watch);
    assert_exact(watch_row(watch, APP)->counts[0], 10);
    assert_int_equal(frame->profile->samples, 10);
}

/* The child is in the target only if its records are handled after its fork. */
static void another_programs_id_and_clock_cost_no_count_and_no_sample(void **state)
{
    static const struct {
        enum source_kind source;
        int version;
    } setups[] = {{SOURCE_CPU, 612}, {SOURCE_TASK, 612}, {SOURCE_TASK, 608}};
    (void)state;
    for (size_t i = 0; i < ARRAY_COUNT(setups) * ARRAY_COUNT(clock_leads_ns); i++) {
        struct watch *watch = watch_create("0-1");
        watch->config.source = setups[i % ARRAY_COUNT(setups)].source;
        watch->kernel.version = setups[i % ARRAY_COUNT(setups)].version;
        watch->kernel.foreign_sampler.id = FOREIGN_ID;
        watch->kernel.foreign_sampler.clock_lead_ns = clock_leads_ns[i / ARRAY_COUNT(setups)];
        watch_attach(watch, APP);
        watch_sample(watch, "page-faults", 1);
        watch_start(watch, "page-faults");
        watch_run(watch, 0, APP, 30, 100);
        kernel_spawn(&watch->kernel, APP, CHILD, CHILD, "child");
        collector_poll(watch->collector);
        watch_run(watch, 1, CHILD, 12, 1);
        watch_run(watch, 1, 0, 0, 1);
        watch_run(watch, 0, 0, 0, 1);
        const struct frame *frame = watch_cut(watch);
        assert_exact(watch_row(watch, APP)->counts[0], 30);
        assert_exact(frame->total.counts[0], 42);
        assert_int_equal(frame->profile->samples, 42);
        watch_destroy(watch);
    }
}

static void a_child_is_counted_though_a_foreign_clock_puts_it_before_its_fork(void **state)
{
    struct watch *watch = *state;
    watch->config.source = SOURCE_CPU;
    watch->kernel.foreign_sampler.id = FOREIGN_ID;
    watch->kernel.foreign_sampler.clock_lead_ns = -30 * (int64_t)NS_PER_MS;
    watch_attach(watch, APP);
    watch_sample(watch, "page-faults", 1);
    watch_start(watch, "page-faults");
    watch_run(watch, 0, APP, 0, 100);
    kernel_spawn(&watch->kernel, APP, CHILD, CHILD, "child");
    kernel_advance(&watch->kernel, NS_PER_MS);
    watch_run(watch, 1, CHILD, 12, 1);
    watch_run(watch, 1, 0, 0, 1);
    assert_int_equal(watch_cut(watch)->profile->samples, 12);
    assert_exact(watch_row(watch, CHILD)->counts[0], 12);
}

static void our_ids_stay_out_of_the_samples_of_other_programs(void **state)
{
    (void)state;
    for (enum source_kind source = SOURCE_CPU; source <= SOURCE_TASK; source++) {
        struct watch *watch = watch_create("0-1");
        watch->config.source = source;
        watch_attach(watch, APP);
        watch_sample(watch, "page-faults", 1);
        watch_start(watch, "page-faults");
        watch_run(watch, 0, APP, 1, 1);
        kernel_count(&watch->kernel, 0, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS, 1);
        assert_int_not_equal(watch->kernel.sample.stream_id, 0);
        assert_int_equal(watch->kernel.sample.id, 0);
        kernel_switch(&watch->kernel, 0, 0);
        assert_int_equal(watch->kernel.sample.id, 0);
        watch_destroy(watch);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        WATCH_TEST(the_profile_and_the_counters_both_see_every_switch),
        cmocka_unit_test(another_programs_id_and_clock_cost_no_count_and_no_sample),
        WATCH_TEST(a_child_is_counted_though_a_foreign_clock_puts_it_before_its_fork),
        cmocka_unit_test(our_ids_stay_out_of_the_samples_of_other_programs),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
