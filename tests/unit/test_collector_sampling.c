/* The sampler on a scripted kernel: every event is in a sample or among the lost, and only once. */
#include <errno.h>
#include <string.h>

#include "tests/support/watch.h"

static void start_sampling(struct watch *watch, enum source_kind source, uint64_t period)
{
    watch->config.source = source;
    watch_attach(watch, APP);
    watch_sample(watch, "page-faults", period);
    watch_start(watch, "page-faults");
    assert_non_null(collector_sampling(watch->collector));
    kernel_switch(&watch->kernel, 0, APP);
}

/* A whole period of either mode, so that no tap is ever left with part of one. */
static void keep_faulting(struct kernel *kernel)
{
    kernel_advance(kernel, NS_PER_US);
    kernel_fault(kernel, 0, KERNEL_FREQUENCY_PERIOD);
    kernel_advance(kernel, NS_PER_US);
}

static void a_toggle_loses_no_sample_and_doubles_none(void **state)
{
    (void)state;
    for (enum source_kind source = SOURCE_CPU; source <= SOURCE_TASK; source++) {
        struct watch *watch = watch_create("0-1");
        start_sampling(watch, source, KERNEL_FREQUENCY_PERIOD);
        size_t open_events = watch->kernel.events.count;
        uint64_t faults_before = watch->kernel.faults;
        watch->kernel.before_call = keep_faulting;
        for (int i = 0; i < 4; i++) {
            assert_true(collector_toggle_sampling(watch->collector, NULL));
            assert_int_equal(collector_sampling(watch->collector)->mode, SAMPLE_FREQUENCY);
            assert_true(
                collector_set_density(watch->collector, SAMPLE_PERIOD, i % 2 ? 2 : 5, NULL));
        }
        watch->kernel.before_call = NULL;
        const struct frame *frame = watch_cut(watch);
        assert_true(watch->kernel.faults > faults_before);
        assert_exact(frame->total.counts[0], watch->kernel.faults - faults_before);
        assert_int_equal(frame->profile->weight, frame->total.counts[0].value);
        assert_int_equal(frame->profile->lost, 0);
        assert_int_equal(watch->kernel.events.count, open_events);
        watch_destroy(watch);
    }
}

static void spawn_a_thread_once(struct kernel *kernel)
{
    const struct kernel_event *newest = kernel->events.items[kernel->events.count - 1];
    if (newest->attr.freq && newest->scheduled && !kernel_find_task(kernel, CHILD))
        kernel_spawn(kernel, APP, APP, CHILD, "worker");
}

static void a_thread_born_during_a_toggle_is_sampled_once(void **state)
{
    struct watch *watch = *state;
    start_sampling(watch, SOURCE_TASK, KERNEL_FREQUENCY_PERIOD);
    watch->kernel.before_call = spawn_a_thread_once;
    assert_true(collector_toggle_sampling(watch->collector, NULL));
    assert_non_null(kernel_find_task(&watch->kernel, CHILD));
    watch_run(watch, 0, CHILD, 100, 1);
    watch_run(watch, 0, 0, 0, 1);
    watch_run(watch, 3, CHILD, 200, 1);
    assert_int_equal(watch_cut(watch)->profile->weight, 300);
}

static void samples_and_losses_add_up_to_the_count(void **state)
{
    static const int versions[] = {515, 612};
    (void)state;
    for (size_t i = 0; i < ARRAY_COUNT(versions); i++) {
        struct watch *watch = watch_create("0-1");
        watch->kernel.version = versions[i];
        watch->kernel.most_ring_pages = 1;
        start_sampling(watch, SOURCE_CPU, 1);
        uint64_t accounted = 0;
        for (int interval = 0; interval < 3; interval++) {
            kernel_fault(&watch->kernel, 0, interval ? 1 : 5000);
            kernel_advance(&watch->kernel, NS_PER_MS);
            const struct profile *profile = watch_cut(watch)->profile;
            accounted += profile->samples + profile->lost;
            if (versions[i] >= 600 || interval) /* before, only the next record tells */
                assert_int_equal(accounted, 5000 + interval);
        }
        watch_destroy(watch);
    }
}

static void samples_that_no_ring_can_hold_are_reported_lost(void **state)
{
    struct watch *watch = *state;
    watch_sample(watch, "page-faults", 1);
    watch->sampling.call_graph = CALL_GRAPH_DWARF;
    watch->sampling.ring_pages = 1;
    watch_start(watch, "page-faults");
    if (!symbols_register_mask())
        skip(); /* no DWARF stacks on this architecture */
    watch_run(watch, 0, APP, 7, 1);
    const struct profile *profile = watch_cut(watch)->profile;
    assert_int_equal(profile->samples + profile->lost, 7);
}

static void a_throttled_sampler_is_marked_and_the_counts_are_not(void **state)
{
    struct watch *watch = *state;
    watch_attach(watch, APP);
    watch_sample(watch, "cpu-clock", NS_PER_MS);
    watch_start(watch, "page-faults");
    watch_run(watch, 0, APP, 9, 10);
    kernel_throttle(&watch->kernel, 0);
    watch->kernel.timers_late = true;
    kernel_advance(&watch->kernel, 30 * NS_PER_MS);
    const struct frame *frame = watch_cut(watch);
    assert_int_equal(frame->profile->throttled, 1);
    assert_int_equal(frame->profile->weight, 10 * NS_PER_MS);
    assert_exact(frame->total.cpu_ns, 40 * NS_PER_MS);
}

static void a_sampler_that_cannot_follow_hotplug_says_so(void **state)
{
    struct watch *watch = *state;
    start_sampling(watch, SOURCE_CPU, 1);
    kernel_set_online(&watch->kernel, 1, false);
    kernel_set_online(&watch->kernel, 1, true);
    watch->kernel.open_error = EMFILE;
    watch_cut(watch);
    assert_true(watch_has_note(watch, "the profile misses"));
    watch->kernel.open_error = 0;
    watch_cut(watch);
    assert_false(watch_has_note(watch, "the profile misses"));
}

static void a_cpu_that_returns_is_sampled_again(void **state)
{
    struct watch *watch = *state;
    start_sampling(watch, SOURCE_CPU, 1);
    kernel_set_online(&watch->kernel, 1, false);
    kernel_set_online(&watch->kernel, 1, true);
    watch_cut(watch);
    watch_run(watch, 0, 0, 0, 1);
    watch_run(watch, 1, APP, 30, 1);
    assert_int_equal(watch_cut(watch)->profile->samples, 30);
}

static const struct kernel_event *sampler_on(const struct watch *watch, int cpu)
{
    VEC_FOREACH (event, &watch->kernel.events)
        if ((*event)->cpu == cpu && (*event)->attr.exclude_idle &&
            (*event)->attr.sample_period == 2 * NS_PER_MS)
            return *event;
    fail_msg("no sampler");
    abort();
}

/* CPU 0 runs a task that never leaves it, and CPU 1 nothing. */
static void rest_beside_a_busy_cpu(struct watch *watch, const char *clock, bool gives_samples,
                                   uint64_t interval_ms)
{
    watch_sample(watch, clock, 2 * NS_PER_MS);
    watch_start(watch, "page-faults");
    kernel_find_task(&watch->kernel, APP)->withheld = !gives_samples;
    kernel_switch(&watch->kernel, 0, APP);
    for (uint64_t ms = 0; ms < 900; ms += interval_ms) {
        kernel_advance(&watch->kernel, (interval_ms - WATCH_PATIENCE_MS) * NS_PER_MS);
        watch_cut(watch);
    }
}

static void a_clock_in_one_mode_tells_an_idle_cpu_from_one_in_the_other_mode(void **state)
{
    static const char *const clocks[] = {"cpu-clock:u", "cpu-clock:k", "cpu-clock"};
    (void)state;
    for (size_t i = 0; i < ARRAY_COUNT(clocks); i++) {
        for (uint64_t interval_ms = 25; interval_ms <= 300; interval_ms *= 12) {
            struct watch *watch = watch_create("0-1");
            rest_beside_a_busy_cpu(watch, clocks[i], false, interval_ms);
            assert_true(sampler_on(watch, 0)->scheduled);
            assert_false(sampler_on(watch, 1)->scheduled);
            watch_destroy(watch);
        }
    }
}

static void a_clock_leaves_an_idle_cpu_asleep_until_it_has_work(void **state)
{
    struct watch *watch = *state;
    rest_beside_a_busy_cpu(watch, "cpu-clock", true, 300);
    assert_true(sampler_on(watch, 0)->scheduled);
    assert_false(sampler_on(watch, 1)->scheduled);

    kernel_switch(&watch->kernel, 0, 0);
    watch_cut(watch);
    VEC_FOREACH (event, &watch->kernel.events)
        if ((*event)->attr.context_switch && !(*event)->output) /* an alarm has its own ring */
            (*event)->output = *event;
    kernel_switch(&watch->kernel, 1, OTHER);
    collector_poll(watch->collector);
    assert_true(sampler_on(watch, 1)->scheduled);
    kernel_advance(&watch->kernel, 100 * NS_PER_MS);
    assert_in_range(watch_cut(watch)->profile->samples, 49, 50);
}

static void cycles_without_a_counter_are_replaced_or_explained(void **state)
{
    (void)state;
    for (int named = 0; named < 2; named++) {
        struct watch *watch = watch_create("0-1");
        watch->kernel.hardware_counters = 4;
        watch->kernel.running_percent = 0;
        tree_write(&watch->kernel.tree, "sys/bus/event_source/devices/cpu/type", "4\n");
        watch_sample(watch, "cycles", 0);
        watch->sampling.event = named ? watch->sampling.event : NULL;
        watch_start(watch, "page-faults");
        assert_string_equal(collector_sampling(watch->collector)->event, "cycles");
        watch_run(watch, 0, APP, 0, 100);
        assert_int_equal(watch_cut(watch)->profile->samples, 0);
        watch_run(watch, 0, APP, 0, 100);
        const struct frame *frame = watch_cut(watch);
        assert_string_equal(frame->profile->setup.event, named ? "cycles" : "cpu-clock");
        assert_int_equal(frame->profile->samples > 90, !named);
        size_t told = 0;
        VEC_FOREACH (note, &frame->notes)
            told += strstr(*note, "no hardware counter") != NULL;
        assert_int_equal(told, 1);
        watch_destroy(watch);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_toggle_loses_no_sample_and_doubles_none),
        WATCH_TEST(a_thread_born_during_a_toggle_is_sampled_once),
        cmocka_unit_test(samples_and_losses_add_up_to_the_count),
        WATCH_TEST(samples_that_no_ring_can_hold_are_reported_lost),
        WATCH_TEST(a_throttled_sampler_is_marked_and_the_counts_are_not),
        WATCH_TEST(a_sampler_that_cannot_follow_hotplug_says_so),
        WATCH_TEST(a_clock_leaves_an_idle_cpu_asleep_until_it_has_work),
        cmocka_unit_test(a_clock_in_one_mode_tells_an_idle_cpu_from_one_in_the_other_mode),
        cmocka_unit_test(cycles_without_a_counter_are_replaced_or_explained),
        WATCH_TEST(a_cpu_that_returns_is_sampled_again),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
