/* Storms of faults, migrations and threads under a screen's budget, and what is still counted. */
#include "tests/support/kernel_bpf.h"
#include "tests/support/watch.h"

/* For one CPU in a second: see collect/budget.c. */
#define FAULT_ALLOWANCE 25000
#define MIGRATION_ALLOWANCE 2500
#define THREAD_ALLOWANCE 500
#define ONE_PERCENT_NS (10 * NS_PER_MS)

static void parse_defaults(struct watch *watch, const char *events)
{
    watch_parse(watch, events);
    VEC_FOREACH (event, &watch->events)
        event->unasked = true;
}

static void start_screen(struct watch *watch)
{
    watch->config.source = SOURCE_BPF;
    watch->config.strict_budget = true;
    watch->config.interval_ns = NS_PER_S;
    watch->config.fields = fields_union(watch->config.fields, FIELDS_DEFAULT);
    if (!watch->events.count)
        parse_defaults(watch, "page-faults");
    watch_start(watch, NULL);
    kernel_advance(&watch->kernel, NS_PER_S);
    watch_cut(watch);
}

/* A second in which APP faults so often on CPU 0, and OTHER 100 times on CPU 1. */
static struct cell second_of_faults(struct watch *watch, uint64_t faults)
{
    watch_run(watch, 1, OTHER, 100, 0);
    for (int step = 0; step < 98; step++) {
        watch_run(watch, 0, APP, faults / 100 * (step ? 1 : 3), 10);
        collector_poll(watch->collector);
    }
    watch_cut(watch);
    assert_exact(watch_row(watch, OTHER)->counts[0], 100);
    assert_int_equal(watch->frame->total.counts[0].value, faults + 100);
    return watch_row(watch, APP)->counts[0];
}

static void a_storm_of_faults_is_counted_without_the_hook_from_its_first_second(void **state)
{
    struct watch *watch = *state;
    start_screen(watch);
    assert_exact(second_of_faults(watch, FAULT_ALLOWANCE - 1000), FAULT_ALLOWANCE - 1000);
    assert_false(watch_has_note(watch, "page faults"));
    assert_cell(second_of_faults(watch, 500000), 500000, QUALITY_ESTIMATED);
    assert_in_range(watch->frame->induced_cpu_ns, 1, ONE_PERCENT_NS);
    assert_cell(second_of_faults(watch, 500000), 500000, QUALITY_ESTIMATED);
    assert_int_equal(watch->frame->induced_cpu_ns, 100 * 200);
    assert_int_equal(watch->frame->total.counts[0].quality, QUALITY_ESTIMATED);
    assert_true(watch_has_note(watch, "page faults"));
    assert_false(watch_has_note(watch, "offline"));

    second_of_faults(watch, 1000);
    second_of_faults(watch, 1000); /* the hook came back just after this began */
    assert_exact(second_of_faults(watch, 1000), 1000);
    assert_int_equal(watch->frame->notes.count, 0);
}

static void faults_that_were_asked_for_stay_exact(void **state)
{
    struct watch *watch = *state;
    start_screen(watch);
    assert_cell(second_of_faults(watch, 500000), 500000, QUALITY_ESTIMATED);
    watch_parse(watch, "page-faults");
    collector_set_events(watch->collector, &watch->events);
    watch_take(watch);
    second_of_faults(watch, 500000);
    assert_exact(second_of_faults(watch, 500000), 500000);
}

static void exact_keeps_the_hook_on_faults(void **state)
{
    struct watch *watch = *state;
    watch->config.exact = true;
    start_screen(watch);
    second_of_faults(watch, 500000);
    assert_exact(second_of_faults(watch, 500000), 500000);
}

static void a_cpu_that_was_offline_for_a_moment_is_noticed_while_its_faults_rest(void **state)
{
    struct watch *watch = *state;
    start_screen(watch);
    second_of_faults(watch, 500000);
    second_of_faults(watch, 500000);
    kernel_switch(&watch->kernel, 0, 0);
    kernel_set_online(&watch->kernel, 0, false);
    kernel_set_online(&watch->kernel, 0, true);
    kernel_advance(&watch->kernel, NS_PER_S);
    watch_cut(watch);
    assert_true(watch_has_note(watch, "offline"));
}

static void assert_near_ticks(struct cell cpu_ns, uint64_t wanted_ns)
{
    assert_int_equal(cpu_ns.quality, QUALITY_ESTIMATED);
    assert_in_range(cpu_ns.value, wanted_ns - 20 * NS_PER_MS, wanted_ns + 20 * NS_PER_MS);
}

static void a_storm_of_migrations_leaves_the_task_exact_and_marks_the_cpus(void **state)
{
    struct watch *watch = *state;
    parse_defaults(watch, "cpu-migrations");
    kernel_find_task(&watch->kernel, APP)->last_cpu = 1;
    start_screen(watch);
    const uint64_t moves = 8 * MIGRATION_ALLOWANCE;
    for (uint64_t move = 0; move < moves; move++) {
        kernel_switch(&watch->kernel, (int)(move % 2), APP);
        kernel_advance(&watch->kernel, 40 * NS_PER_US);
        kernel_switch(&watch->kernel, (int)(move % 2), 0);
        if (move % 500 == 0)
            collector_poll(watch->collector);
    }
    watch_cut(watch);
    assert_exact(watch_row(watch, APP)->counts[0], moves);
    assert_exact(watch_row(watch, APP)->cpu_ns, moves * 40 * NS_PER_US);
    assert_int_equal(watch->frame->induced_cpu_ns, 2 * MIGRATION_ALLOWANCE * 400);
    for (int cpu = 0; cpu < 2; cpu++)
        assert_near_ticks(watch->frame->cpus.items[cpu].row.cpu_ns, moves * 20 * NS_PER_US);
}

#define THREADS (4 * THREAD_ALLOWANCE)
#define THREAD_NS (400 * NS_PER_US)

/* APP starts threads on CPU 0, one after another, that each make two faults. */
static void second_of_threads(struct watch *watch)
{
    struct kernel *kernel = &watch->kernel;
    for (pid_t tid = CHILD; tid < CHILD + THREADS; tid++) {
        kernel_switch(kernel, 0, APP);
        struct kernel_task *thread = kernel_spawn(kernel, APP, APP, tid, "worker");
        kernel_switch(kernel, 0, tid);
        kernel_fault(kernel, 0, 2);
        kernel_advance(kernel, THREAD_NS);
        kernel_exit(kernel, 0);
        kernel_switch(kernel, 0, 0);
        *thread = (struct kernel_task){0}; /* the script has few slots, and few addresses */
        VEC_FOREACH (traced, &kernel->program->tasks)
            traced->dead_ns = traced->dead_ns ? 1 : 0;
        kernel_bpf_free_dead(kernel);
        collector_poll(watch->collector);
    }
    watch_cut(watch);
    uint64_t cpu_ns = 0, faults = 0;
    VEC_FOREACH (task, &watch->frame->tasks) {
        cpu_ns += task->info.pid == APP ? task->row.cpu_ns.value : 0;
        faults += task->info.pid == APP ? task->row.counts[0].value : 0;
    }
    assert_int_equal(cpu_ns, THREADS * THREAD_NS);
    assert_int_equal(faults, 2 * THREADS);
    assert_int_equal(watch->frame->total.cpu_ns.value, cpu_ns);
}

static const struct row *ended_threads(const struct watch *watch)
{
    VEC_FOREACH (task, &watch->frame->tasks)
        if (strcmp(task->info.name, "(ended threads)") == 0)
            return &task->row;
    return NULL;
}

static void a_storm_of_threads_is_summed_for_its_process(void **state)
{
    struct watch *watch = *state;
    start_screen(watch);
    second_of_threads(watch);
    assert_non_null(ended_threads(watch));
    assert_cell(ended_threads(watch)->cpu_ns, (THREADS - THREAD_ALLOWANCE) * THREAD_NS,
                QUALITY_ESTIMATED);
    assert_near_ticks(watch->frame->cpus.items[0].row.cpu_ns, THREADS * THREAD_NS);
    assert_true(watch_has_note(watch, "threads start so often"));
    assert_false(watch_has_note(watch, "records were lost"));
}

static void summed_threads_count_once_where_the_kernel_hides_other_tasks(void **state)
{
    struct watch *watch = *state;
    kernel_allow_bpf(&watch->kernel);
    kernel_find_task(&watch->kernel, 1)->gone = true;
    start_screen(watch);
    second_of_threads(watch);
}

/* APP's thread makes 7 faults in 1 ms, on a CPU that has spent its allowance. */
static void end_brief_thread(struct watch *watch)
{
    struct kernel *kernel = &watch->kernel;
    traced_cpu_at(kernel->program, 0)->rations[RATION_THREADS] =
        (struct meter){kernel->program->settings.rations.grant, THREAD_ALLOWANCE};
    kernel_switch(kernel, 0, APP);
    kernel_spawn(kernel, APP, APP, CHILD, "worker");
    watch_run(watch, 0, CHILD, 7, 1);
    kernel_exit(kernel, 0);
    kernel_switch(kernel, 0, 0);
}

static void the_sum_of_a_process_that_has_ended_goes_to_no_other(void **state)
{
    struct watch *watch = *state;
    start_screen(watch);
    end_brief_thread(watch);
    watch_run(watch, 0, APP, 0, 1);
    kernel_exit(&watch->kernel, 0);
    watch_run(watch, 0, OTHER, 0, 100);
    kernel_spawn(&watch->kernel, OTHER, CHILD + 1, CHILD + 1, "heir"); /* at APP's address */
    watch_run(watch, 0, CHILD + 1, 0, 300);
    watch_cut(watch);
    uint64_t cpu_ns = 0;
    VEC_FOREACH (task, &watch->frame->tasks)
        cpu_ns += task->info.pid == APP ? task->row.cpu_ns.value : 0;
    assert_int_equal(cpu_ns, 2 * NS_PER_MS);
}

static void a_thread_that_is_freed_intervals_after_its_end_is_still_summed(void **state)
{
    struct watch *watch = *state;
    struct kernel *kernel = &watch->kernel;
    start_screen(watch);
    end_brief_thread(watch);
    VEC_FOREACH (traced, &kernel->program->tasks)
        traced->dead_ns += traced->dead_ns ? NS_PER_S : 0;
    watch_cut(watch);
    assert_non_null(ended_threads(watch));
    assert_cell(ended_threads(watch)->counts[0], 7, QUALITY_ESTIMATED);
    for (int i = 0; i < 3; i++)
        watch_cut(watch);
    assert_null(ended_threads(watch));
    kernel_advance(kernel, NS_PER_S);
    watch_cut(watch);
    assert_non_null(ended_threads(watch));
    assert_cell(ended_threads(watch)->cpu_ns, NS_PER_MS, QUALITY_ESTIMATED);
}

static void a_thread_that_lacks_its_record_for_another_reason_is_no_storm(void **state)
{
    struct watch *watch = *state;
    start_screen(watch);
    watch->kernel.bpf.no_memory = true;
    kernel_spawn(&watch->kernel, APP, APP, CHILD, "worker");
    watch_run(watch, 0, CHILD, 7, 1);
    kernel_exit(&watch->kernel, 0);
    watch_run(watch, 0, APP, 0, 100);
    watch_cut(watch);
    assert_null(ended_threads(watch));
    assert_false(watch_has_note(watch, "threads start so often"));
}

static void a_probe_that_was_asked_for_follows_every_thread(void **state)
{
    struct watch *watch = *state;
    watch->config.fields = FIELDS_WAITS;
    start_screen(watch);
    second_of_threads(watch);
    assert_null(ended_threads(watch));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        WATCH_TEST(a_storm_of_faults_is_counted_without_the_hook_from_its_first_second),
        WATCH_TEST(faults_that_were_asked_for_stay_exact),
        WATCH_TEST(exact_keeps_the_hook_on_faults),
        WATCH_TEST(a_cpu_that_was_offline_for_a_moment_is_noticed_while_its_faults_rest),
        WATCH_TEST(a_storm_of_migrations_leaves_the_task_exact_and_marks_the_cpus),
        WATCH_TEST(a_storm_of_threads_is_summed_for_its_process),
        WATCH_TEST(summed_threads_count_once_where_the_kernel_hides_other_tasks),
        WATCH_TEST(a_thread_that_is_freed_intervals_after_its_end_is_still_summed),
        WATCH_TEST(a_thread_that_lacks_its_record_for_another_reason_is_no_storm),
        WATCH_TEST(the_sum_of_a_process_that_has_ended_goes_to_no_other),
        WATCH_TEST(a_probe_that_was_asked_for_follows_every_thread),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
