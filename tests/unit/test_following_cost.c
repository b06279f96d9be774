/* An ordinary user's view of the machine lets go of tasks that would pay too much for their events.
 */
#include "tests/support/watch.h"

#define MANY_SWITCHES 20000

static size_t events_on(struct watch *watch, pid_t tid)
{
    const struct kernel_task *task = kernel_find_task(&watch->kernel, tid);
    size_t count = 0;
    VEC_FOREACH (event, &watch->kernel.events)
        count += (*event)->tasks >> (task - watch->kernel.tasks) & 1;
    return count;
}

/* A second in which the task runs 10 µs at a time. */
static const struct frame *switch_often(struct watch *watch, pid_t tid)
{
    for (int i = 0; i < MANY_SWITCHES; i++) {
        kernel_switch(&watch->kernel, 1, tid);
        kernel_advance(&watch->kernel, 10 * NS_PER_US);
        kernel_switch(&watch->kernel, 1, 0);
    }
    kernel_advance(&watch->kernel, 800 * NS_PER_MS);
    return watch_cut(watch);
}

/* CHILD has inherited APP's events. */
static void start_family(struct watch *watch)
{
    watch->kernel.paranoid = 2;
    watch_sample(watch, "page-faults", 1);
    watch_start(watch, "cs");
    watch_run(watch, 0, APP, 0, 1);
    kernel_spawn(&watch->kernel, APP, CHILD, CHILD, "child");
    watch_run(watch, 0, 0, 0, 1);
    collector_poll(watch->collector);
    assert_int_not_equal(events_on(watch, CHILD), 0);
}

static void a_task_that_switches_often_loses_its_events_and_its_parent_does_not(void **state)
{
    struct watch *watch = *state;
    start_family(watch);
    size_t of_parent = events_on(watch, APP);
    switch_often(watch, CHILD);
    assert_int_equal(events_on(watch, CHILD), 0);
    assert_int_equal(events_on(watch, APP), of_parent);

    watch_run(watch, 0, APP, 7, 1);
    watch_run(watch, 0, 0, 0, 1);
    assert_int_equal(switch_often(watch, CHILD)->profile->samples, 7);
    assert_exact(watch_row(watch, CHILD)->counts[0], MANY_SWITCHES);
    assert_exact(watch_row(watch, CHILD)->cpu_ns, 10 * NS_PER_US * MANY_SWITCHES);
    assert_true(watch_has_note(watch, "switch very often"));
    assert_int_equal(events_on(watch, CHILD), 0);
}

static void it_is_followed_again_once_it_has_been_calm_for_a_while(void **state)
{
    struct watch *watch = *state;
    start_family(watch);
    switch_often(watch, CHILD);
    for (int seconds = 20; seconds <= 40; seconds += 20) {
        assert_int_equal(events_on(watch, CHILD), 0);
        watch_run(watch, 1, CHILD, 0, 20000);
        watch_run(watch, 1, 0, 0, 1);
        watch_cut(watch);
    }
    watch_run(watch, 1, CHILD, 9, 1);
    assert_int_equal(watch_cut(watch)->profile->samples, 9);
    assert_false(watch_has_note(watch, "switch very often"));
}

static void one_that_has_always_switched_often_is_not_followed_at_all(void **state)
{
    struct watch *watch = *state;
    kernel_find_task(&watch->kernel, OTHER)->runs = 20000000;
    start_family(watch);
    assert_int_equal(events_on(watch, OTHER), 0);
}

static void a_chosen_process_and_exact_keep_their_events(void **state)
{
    (void)state;
    for (int chosen = 0; chosen < 2; chosen++) {
        struct watch *watch = watch_create("0-1");
        watch->config.exact = !chosen;
        if (chosen)
            watch_attach(watch, APP);
        start_family(watch);
        size_t before = events_on(watch, CHILD);
        switch_often(watch, CHILD);
        assert_int_equal(events_on(watch, CHILD), before);
        watch_destroy(watch);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        WATCH_TEST(a_task_that_switches_often_loses_its_events_and_its_parent_does_not),
        WATCH_TEST(it_is_followed_again_once_it_has_been_calm_for_a_while),
        WATCH_TEST(one_that_has_always_switched_often_is_not_followed_at_all),
        cmocka_unit_test(a_chosen_process_and_exact_keep_their_events),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
