/* Where the scheduler's account is late or wrong, the sources that read it do not pass that on. */
#include "tests/support/watch.h"

static const enum source_kind sources[] = {SOURCE_CPU, SOURCE_TASK, SOURCE_PROC};

static struct watch *watch_app(enum source_kind source, int version)
{
    struct watch *watch = watch_create("0-1");
    watch->kernel.version = version;
    watch->config.source = source;
    watch_attach(watch, APP);
    return watch;
}

static struct cell runq_of(const struct watch *watch, pid_t tid)
{
    return row_get(watch->frame, watch_row(watch, tid), FIELD_RUNQ_NS);
}

static void pass_ms(struct watch *watch, uint64_t ms)
{
    kernel_advance(&watch->kernel, ms * NS_PER_MS);
}

/* APP runs, sleeps through an interval, and wakes with so much more in its account of waits. */
static struct cell runq_after_a_sleep(enum source_kind source, int version, bool moved,
                                      uint64_t waited_ms)
{
    struct watch *watch = watch_app(source, version);
    struct kernel_task *app = kernel_find_task(&watch->kernel, APP);
    watch_start(watch, "cs");
    watch_run(watch, 0, APP, 0, 5);
    watch_run(watch, 0, 0, 0, 995);
    app->migrations += moved;
    watch_cut(watch);
    pass_ms(watch, 980);
    watch_cut(watch);
    app->runq_ns += waited_ms * NS_PER_MS;
    watch_run(watch, 0, APP, 0, 5);
    watch_run(watch, 0, 0, 0, 975);
    watch_cut(watch);
    struct cell runq = runq_of(watch, APP);
    watch_destroy(watch);
    return runq;
}

static void a_sleep_that_the_kernel_counts_as_a_wait_is_not_shown(void **state)
{
    (void)state;
    for (size_t i = 0; i < ARRAY_COUNT(sources); i++) {
        assert_cell(runq_after_a_sleep(sources[i], 612, true, 2000), 0, QUALITY_NOT_COUNTED);
        assert_cell(runq_after_a_sleep(sources[i], 612, true, 300), 0, QUALITY_NOT_COUNTED);
        assert_cell(runq_after_a_sleep(sources[i], 612, true, 5), 5 * NS_PER_MS, QUALITY_ESTIMATED);
        assert_exact(runq_after_a_sleep(sources[i], 612, false, 300), 300 * NS_PER_MS);
        assert_exact(runq_after_a_sleep(sources[i], 611, true, 300), 300 * NS_PER_MS);
    }
}

static void a_chosen_thread_that_is_woken_and_starved_does_not_read_zero(void **state)
{
    (void)state;
    for (size_t i = 0; i < ARRAY_COUNT(sources); i++) {
        struct watch *watch = watch_app(sources[i], 612);
        watch_start(watch, "cs");
        pass_ms(watch, 1000);
        watch_cut(watch);
        assert_exact(runq_of(watch, APP), 0);
        kernel_find_task(&watch->kernel, APP)->ready = true;
        pass_ms(watch, 980);
        watch_cut(watch);
        assert_cell(runq_of(watch, APP), 0, QUALITY_NOT_COUNTED);
        pass_ms(watch, 980);
        watch_cut(watch);
        assert_true(runq_of(watch, APP).value >= 980 * NS_PER_MS);
        watch_destroy(watch);
    }
}

static void assert_near(struct cell cpu_ns, uint64_t wanted_ns, enum quality quality)
{
    assert_string_equal(quality_word(cpu_ns.quality), quality_word(quality));
    assert_in_range(cpu_ns.value, wanted_ns - wanted_ns / 100, wanted_ns + wanted_ns / 100);
}

/* Long beside the moment that the scripted collector waits for its last records. */
#define SPIN_MS 5000

static void check_spinner(enum source_kind source, int version, enum quality quality)
{
    struct watch *watch = watch_app(source, version);
    struct kernel_task *app = kernel_find_task(&watch->kernel, APP);
    cpulist_add(&watch->kernel.tickless, 1);
    app->ready = true;
    watch_run(watch, 1, APP, 0, 700);
    watch_start(watch, "cs");
    for (int interval = 0; interval < 4; interval++) {
        pass_ms(watch, SPIN_MS);
        if (interval % 2)
            kernel_bill(app);
        const struct frame *frame = watch_cut(watch);
        assert_near(watch_row(watch, APP)->cpu_ns, frame->elapsed_ns, quality);
        assert_in_range(frame->total.cpu_ns.value, frame->elapsed_ns / 100 * 99,
                        frame->elapsed_ns / 100 * 101);
        assert_int_equal(runq_of(watch, APP).value, 0);
    }
    watch_destroy(watch);
}

static void a_spinner_without_a_tick_reads_one_cpu_in_every_interval(void **state)
{
    (void)state;
    for (size_t i = 0; i < ARRAY_COUNT(sources); i++) {
        check_spinner(sources[i], 601, QUALITY_EXACT);
        check_spinner(sources[i], 510, QUALITY_ESTIMATED);
    }
}

static void a_sleeper_that_wakes_without_a_tick_is_seen_in_that_interval(void **state)
{
    struct watch *watch = *state;
    struct kernel_task *app = kernel_find_task(&watch->kernel, APP);
    watch->config.source = SOURCE_PROC;
    cpulist_add(&watch->kernel.tickless, 1);
    app->last_cpu = 1;
    watch_start(watch, "cs");
    pass_ms(watch, 700);
    app->ready = true;
    watch_run(watch, 1, APP, 0, 300);
    watch_cut(watch);
    assert_exact(watch_row(watch, APP)->cpu_ns, 300 * NS_PER_MS);
}

static void a_task_that_moves_off_the_chosen_cpus_marks_the_total(void **state)
{
    struct watch *watch = *state;
    watch->config.source = SOURCE_PROC;
    watch_attach(watch, APP);
    watch_attach(watch, OTHER);
    cpulist_add(&watch->target.cpus, 0);
    watch_start(watch, "page-faults");
    watch_run(watch, 0, OTHER, 10, 400);
    watch_run(watch, 0, APP, 10, 50);
    watch_run(watch, 0, 0, 0, 1);
    watch_run(watch, 1, APP, 0, 50);
    assert_cell(watch_cut(watch)->total.counts[0], 10, QUALITY_ESTIMATED);
}

static void an_orphan_whose_birth_was_lost_marks_the_total_while_it_runs(void **state)
{
    struct watch *watch = *state;
    watch->config.source = SOURCE_CPU;
    watch->kernel.most_ring_pages = 1;
    watch_attach(watch, APP);
    watch_start(watch, "page-faults");
    for (int i = 0; i < 200; i++) /* more records than the ring holds */
        watch_run(watch, 0, i % 2 ? APP : 0, 0, 1);
    kernel_spawn(&watch->kernel, APP, CHILD, CHILD, "daemon")->ppid = 1;
    watch_run(watch, 0, 0, 0, 1);
    collector_poll(watch->collector);
    watch_run(watch, 0, 0, 0, 1);
    watch_cut(watch);
    for (int runs = 1; runs >= 0; runs--) {
        watch_run(watch, 0, APP, 10, 1);
        watch_run(watch, 0, runs ? CHILD : OTHER, 500, 1);
        watch_run(watch, 0, 0, 0, 1);
        assert_cell(watch_cut(watch)->total.counts[0], 10,
                    runs ? QUALITY_ESTIMATED : QUALITY_EXACT);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_sleep_that_the_kernel_counts_as_a_wait_is_not_shown),
        cmocka_unit_test(a_chosen_thread_that_is_woken_and_starved_does_not_read_zero),
        cmocka_unit_test(a_spinner_without_a_tick_reads_one_cpu_in_every_interval),
        WATCH_TEST(a_sleeper_that_wakes_without_a_tick_is_seen_in_that_interval),
        WATCH_TEST(a_task_that_moves_off_the_chosen_cpus_marks_the_total),
        WATCH_TEST(an_orphan_whose_birth_was_lost_marks_the_total_while_it_runs),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
