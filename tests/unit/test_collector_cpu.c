/* The cpu source on a scripted kernel: who is charged, and what is said when that is not known. */
#include <sys/stat.h>

#include "tests/support/frames.h"
#include "tests/support/watch.h"

#define MS NS_PER_MS

enum {
    FAULTS,
    SWITCHES
};
#define EVENTS "page-faults,context-switches"

static void counts_are_split_at_switches(void **state)
{
    struct watch *watch = *state;
    watch_start(watch, EVENTS);
    watch_run(watch, 0, APP, 100, 33);
    watch_run(watch, 0, OTHER, 7, 4);
    watch_run(watch, 0, 0, 2, 50);
    watch_run(watch, 1, APP, 11, 1);
    watch_run(watch, 1, 0, 0, 12);
    const struct frame *frame = watch_cut(watch);
    assert_string_equal(collector_source_name(watch->collector), "cpu");
    assert_int_equal(frame->elapsed_ns, 100 * MS);
    assert_exact(watch_row(watch, APP)->cpu_ns, 34 * MS);
    assert_exact(watch_row(watch, APP)->counts[FAULTS], 111);
    assert_exact(watch_row(watch, APP)->counts[SWITCHES], 2);
    assert_exact(watch_row(watch, OTHER)->cpu_ns, 4 * MS);
    assert_exact(watch_row(watch, OTHER)->counts[FAULTS], 7);
    assert_exact(frame->idle.counts[FAULTS], 2);
    assert_exact(frame->idle.counts[SWITCHES], 2);
    assert_exact(frame->unattributed.counts[FAULTS], 0);
    assert_exact(frame->total.cpu_ns, 38 * MS);
    assert_exact(frame->cpus.items[0].row.counts[FAULTS], 109);
    assert_exact(frame->cpus.items[1].row.counts[FAULTS], 11);
}

static void a_task_that_runs_across_the_cut_is_split_at_the_read(void **state)
{
    struct watch *watch = *state;
    watch_start(watch, EVENTS);
    watch_run(watch, 0, OTHER, 1, 92);
    watch_run(watch, 0, APP, 30, 3);
    collector_cut(watch->collector);
    assert_null(collector_take(watch->collector));
    kernel_fault(&watch->kernel, 0, 5);
    watch_take(watch);
    assert_exact(watch_row(watch, APP)->cpu_ns, 3 * MS);
    assert_exact(watch_row(watch, APP)->counts[FAULTS], 30);
    watch_cut(watch);
    assert_exact(watch_row(watch, APP)->cpu_ns, WATCH_PATIENCE_MS * MS);
    assert_exact(watch_row(watch, APP)->counts[FAULTS], 5);
}

static void records_without_a_tid_go_to_the_task_that_exited(void **state)
{
    struct watch *watch = *state;
    struct kernel *kernel = &watch->kernel;
    watch_start(watch, EVENTS);
    watch_run(watch, 0, APP, 0, 1);
    kernel_spawn(kernel, APP, CHILD, CHILD, "app");
    watch_run(watch, 1, CHILD, 40, 1);
    kernel_exit(kernel, 1);
    kernel_fault(kernel, 1, 2);
    kernel_advance(kernel, 25 * MS);
    watch_run(watch, 1, 0, 0, 1);
    const struct frame *frame = watch_cut(watch);
    assert_exact(watch_row(watch, CHILD)->counts[FAULTS], 42);
    /* Its account went with it, and perf's clock is not the scheduler's. */
    assert_cell(watch_row(watch, CHILD)->cpu_ns, 26 * MS, QUALITY_ESTIMATED);
    assert_int_equal(frame->unattributed.cpu_ns.value, 0);
    assert_exact(frame->spawns, 1);
}

static void without_an_exit_they_go_to_the_process_or_to_nobody(void **state)
{
    struct watch *watch = *state;
    struct kernel *kernel = &watch->kernel;
    kernel_spawn(kernel, 0, APP, CHILD, "worker");
    watch_start(watch, EVENTS);
    watch_run(watch, 0, CHILD, 3, 0);
    watch_run(watch, 1, OTHER, 8, 1);
    kernel->cpus[0].running->gone = kernel->cpus[1].running->gone = true;
    kernel_switch(kernel, 0, 0);
    kernel_switch(kernel, 1, 0);
    const struct frame *frame = watch_cut(watch);
    assert_exact(watch_row(watch, APP)->counts[FAULTS], 3);
    assert_exact(frame->unattributed.counts[FAULTS], 8);
}

static void a_reused_pid_gets_a_row_of_its_own(void **state)
{
    struct watch *watch = *state;
    watch_start(watch, EVENTS);
    watch_run(watch, 0, OTHER, 5, 10);
    kernel_exit(&watch->kernel, 0);
    watch_run(watch, 0, APP, 0, 10);
    kernel_spawn(&watch->kernel, APP, OTHER, OTHER, "app");
    watch_run(watch, 0, OTHER, 9, 10);
    const struct frame *frame = watch_cut(watch);
    assert_int_equal(frame->tasks.count, 3);
    assert_exact(frames_find_task(frame, "other")->row.counts[FAULTS], 5);
    assert_exact(frame->tasks.items[2].row.counts[FAULTS], 9);
}

static uint64_t id_of_child(struct watch *watch)
{
    watch_run(watch, 0, CHILD, 5, 1);
    watch_run(watch, 0, 0, 0, 5);
    const struct frame *frame = watch_cut(watch);
    uint64_t newest = 0;
    VEC_FOREACH (task, &frame->tasks)
        if (task->info.tid == CHILD)
            newest = u64_max(newest, task->info.id);
    return newest;
}

/* /proc shows a child before its fork is recorded, and the parent can be preempted in between. */
static void a_fork_that_is_recorded_late_makes_no_second_task(void **state)
{
    struct watch *watch = *state;
    watch_start(watch, EVENTS);
    struct kernel_task *child = kernel_spawn(&watch->kernel, 0, CHILD, CHILD, "app");
    uint64_t id = id_of_child(watch);
    assert_int_not_equal(id, 0);
    struct kernel_task before = *child;
    *child = (struct kernel_task){0};
    watch_run(watch, 0, APP, 0, 1);
    *kernel_spawn(&watch->kernel, APP, CHILD, CHILD, "app") = before;
    assert_int_equal(id_of_child(watch), id);
}

static void a_counter_that_steps_back_gives_no_spike(void **state)
{
    static const uint64_t readings[] = {1000, 955, 1000, 1100}, deltas[] = {1000, 0, 0, 100};
    (void)state;
    for (enum source_kind source = SOURCE_CPU; source <= SOURCE_TASK; source++) {
        struct watch *watch = watch_create("0");
        watch->config.source = source;
        watch_attach(watch, APP);
        watch_start(watch, EVENTS);
        kernel_switch(&watch->kernel, 0, APP);
        for (size_t i = 0; i < ARRAY_COUNT(readings); i++) {
            VEC_FOREACH (event, &watch->kernel.events)
                if ((*event)->attr.config == PERF_COUNT_SW_PAGE_FAULTS)
                    (*event)->count = readings[i];
            kernel_advance(&watch->kernel, 35 * MS);
            assert_exact(watch_cut(watch)->total.counts[FAULTS], deltas[i]);
            assert_exact(watch_row(watch, APP)->counts[FAULTS], deltas[i]);
        }
        watch_destroy(watch);
    }
}

/* Each turn is two switches, and faults once in APP and twice in OTHER. */
static void ping_pong(struct watch *watch, int turns, uint64_t turn_ns, bool polling)
{
    for (int i = 0; i < turns; i++) {
        watch_run(watch, 0, APP, 1, 0);
        kernel_advance(&watch->kernel, turn_ns / 2);
        watch_run(watch, 0, OTHER, 2, 0);
        kernel_advance(&watch->kernel, turn_ns / 2);
        if (polling && i % 100 == 0)
            collector_poll(watch->collector);
    }
}

static void what_lost_records_hide_comes_from_the_account(void **state)
{
    struct watch *watch = *state;
    watch->kernel.most_ring_pages = 1;
    watch_start(watch, EVENTS);
    /* Whether the loss is reported by a later record, or the CPU falls silent. */
    for (int reported = 0; reported <= 1; reported++) {
        ping_pong(watch, 1000, 100 * NS_PER_US, false);
        if (!reported)
            kernel_switch(&watch->kernel, 0, 0);
        const struct frame *frame = watch_cut(watch);
        assert_exact(frame->total.counts[FAULTS], 3000);
        assert_cell(frame->unattributed.counts[FAULTS], 0, QUALITY_ESTIMATED);
        assert_exact(watch_row(watch, APP)->counts[FAULTS], 1000);
        assert_exact(watch_row(watch, OTHER)->counts[FAULTS], 2000);
        assert_int_equal(frame->idle.counts[FAULTS].value, 0);
        assert_true(watch_has_note(watch, "records were lost"));
        assert_true(watch_has_note(watch, "rings were cut to 1 pages"));
    }
    watch_cut(watch);
    watch_run(watch, 0, APP, 6, 10);
    watch_cut(watch);
    assert_exact(watch_row(watch, APP)->counts[FAULTS], 6);
}

static void a_child_whose_birth_was_lost_is_found_again(void **state)
{
    struct watch *watch = *state;
    struct kernel *kernel = &watch->kernel;
    kernel->most_ring_pages = 1;
    kernel_spawn(kernel, APP, CHILD, CHILD, "older");
    kernel_advance(kernel, NS_PER_S);
    watch->config.source = SOURCE_CPU;
    watch_attach(watch, APP);
    watch_start(watch, EVENTS);
    for (pid_t child = CHILD + 1; child <= CHILD + 2; child++) {
        ping_pong(watch, 100, MS, false);
        watch_run(watch, 0, APP, 0, 0);
        kernel_spawn(kernel, APP, child, child, "younger");
        watch_cut(watch);
        watch_run(watch, 0, 0, 0, 1);
        for (int second = 0; second < 7; second++) {
            watch_run(watch, 1, CHILD, 1000, 1);
            watch_run(watch, 1, child, 50, 1);
            watch_run(watch, 1, 0, 0, 1000);
            struct cell total = watch_cut(watch)->total.counts[FAULTS];
            if (total.quality == QUALITY_EXACT || second == 6)
                assert_exact(total, 50);
        }
    }
}

static void records_that_wrap_a_small_ring_are_all_counted(void **state)
{
    struct watch *watch = *state;
    watch->kernel.most_ring_pages = 1;
    watch_start(watch, EVENTS);
    for (int i = 0; i < 300; i++) {
        ping_pong(watch, 3, MS, false);
        collector_poll(watch->collector);
    }
    watch_cut(watch);
    assert_exact(watch_row(watch, APP)->counts[FAULTS], 900);
    assert_exact(watch_row(watch, OTHER)->cpu_ns, 450 * MS);
}

static void the_work_of_a_task_without_samples_comes_from_its_account(void **state)
{
    struct watch *watch = *state;
    kernel_find_task(&watch->kernel, OTHER)->withheld = true;
    watch_start(watch, EVENTS);
    watch_run(watch, 0, APP, 4, 10);
    watch_run(watch, 0, OTHER, 900, 300);
    watch_run(watch, 0, 0, 0, 100);
    const struct frame *frame = watch_cut(watch);
    assert_exact(watch_row(watch, APP)->counts[FAULTS], 4);
    assert_exact(frame->total.counts[FAULTS], 904);
    assert_exact(watch_row(watch, OTHER)->counts[FAULTS], 900);
    assert_exact(watch_row(watch, OTHER)->cpu_ns, 300 * MS);
    assert_int_equal(frame->total.cpu_ns.value, 310 * MS);
    assert_false(watch_has_note(watch, "--exact"));
}

static void the_task_after_one_without_samples_is_not_charged_for_it(void **state)
{
    struct watch *watch = *state;
    kernel_find_task(&watch->kernel, OTHER)->withheld = true;
    watch_start(watch, EVENTS);
    watch_run(watch, 0, OTHER, 900, 300);
    watch_run(watch, 0, APP, 4, 100);
    watch_run(watch, 0, 0, 0, 1);
    watch_cut(watch);
    assert_exact(watch_row(watch, APP)->cpu_ns, 100 * MS);
    assert_exact(watch_row(watch, APP)->counts[FAULTS], 4);
    assert_exact(watch_row(watch, APP)->counts[SWITCHES], 1);
}

static void a_late_timer_is_not_taken_for_idleness(void **state)
{
    struct watch *watch = *state;
    watch->config.interval_ns = 50 * MS; /* too short for timers to rest */
    watch_start(watch, EVENTS);
    watch_run(watch, 0, APP, 4, 15);
    watch->kernel.timers_late = true;
    watch_run(watch, 1, OTHER, 9, 30);
    const struct frame *frame = watch_cut(watch);
    assert_exact(watch_row(watch, APP)->cpu_ns, 45 * MS);
    assert_exact(frame->unattributed.cpu_ns, 30 * MS); /* only the idle task's leaving was seen */
    assert_exact(frame->unattributed.counts[FAULTS], 9);
    assert_exact(frame->idle.counts[FAULTS], 0);
}

static void a_late_timer_after_a_rest_leaves_the_rows_to_the_scheduler(void **state)
{
    struct watch *watch = *state;
    watch_start(watch, EVENTS);
    watch->kernel.timers_late = true;
    watch_run(watch, 0, APP, 4, 0);
    watch_run(watch, 1, OTHER, 0, 0);
    kernel_spawn(&watch->kernel, OTHER, CHILD, CHILD, "child");
    watch_run(watch, 1, CHILD, 9, 500);
    const struct frame *frame = watch_cut(watch);
    assert_int_equal(watch_row(watch, APP)->counts[FAULTS].value, 4);
    assert_int_equal(watch_row(watch, CHILD)->counts[FAULTS].value, 9);
    assert_int_equal(frame->idle.counts[FAULTS].value, 0);
    assert_in_range(frame->total.cpu_ns.value, 1000 * MS, 1040 * MS);
}

static void a_throttled_cpu_is_estimated(void **state)
{
    struct watch *watch = *state;
    watch_start(watch, EVENTS);
    watch_run(watch, 1, APP, 4, 15);
    kernel_throttle(&watch->kernel, 1);
    kernel_advance(&watch->kernel, MS);
    const struct frame *frame = watch_cut(watch);
    assert_cell(frame->total.counts[FAULTS], 4, QUALITY_ESTIMATED);
    assert_cell(frame->cpus.items[1].row.counts[FAULTS], 4, QUALITY_ESTIMATED);
    assert_exact(frame->cpus.items[0].row.counts[FAULTS], 0);
    assert_true(watch_has_note(watch, "throttled"));
    assert_exact(watch_cut(watch)->total.counts[FAULTS], 0);
}

static void the_governor_engages_and_returns(void **state)
{
    struct watch *watch = *state;
    watch_start(watch, EVENTS);
    ping_pong(watch, 6000, 40 * NS_PER_US, true);
    const struct frame *frame = watch_cut(watch);
    assert_exact(frame->total.counts[FAULTS], 18000);
    assert_exact(frame->total.counts[SWITCHES], 12000);
    assert_cell(frame->total.cpu_ns, 240 * MS, QUALITY_ESTIMATED);
    assert_exact(watch_row(watch, APP)->cpu_ns, 120 * MS);
    assert_exact(watch_row(watch, APP)->counts[FAULTS], 6000);
    assert_exact(watch_row(watch, OTHER)->counts[FAULTS], 12000);
    assert_true(watch_has_note(watch, "--exact"));

    for (int i = 0; i < 2; i++) {
        watch_run(watch, 0, i ? APP : 0, 0, 0);
        watch_run(watch, 0, i ? 0 : OTHER, 0, 1000);
        watch_cut(watch);
    }
    ping_pong(watch, 50, 200 * NS_PER_US, true);
    watch_cut(watch);
    assert_exact(watch_row(watch, APP)->counts[FAULTS], 50);
    assert_exact(watch_row(watch, APP)->cpu_ns, 5 * MS);
    assert_false(watch_has_note(watch, "--exact"));
}

static void exact_turns_the_governor_off(void **state)
{
    struct watch *watch = *state;
    watch->config.exact = true;
    watch_start(watch, EVENTS);
    ping_pong(watch, 3000, 40 * NS_PER_US, true);
    watch_cut(watch);
    assert_exact(watch_row(watch, APP)->counts[FAULTS], 3000);
}

static void expect_cpu_1_to_count_again(struct watch *watch)
{
    watch_run(watch, 1, APP, 25, 100);
    watch_run(watch, 1, 0, 0, 1);
    const struct frame *frame = watch_cut(watch);
    assert_exact(frame->cpus.items[1].row.counts[FAULTS], 25);
    assert_exact(frame->total.cpu_ns, 100 * MS);
    assert_exact(watch_row(watch, APP)->counts[FAULTS], 25);
}

static void a_cpu_that_leaves_is_offline_and_then_counts_again(void **state)
{
    struct watch *watch = *state;
    watch_start(watch, EVENTS);
    watch_run(watch, 1, APP, 1000, 100);
    watch_run(watch, 1, 0, 0, 1);
    kernel_set_online(&watch->kernel, 1, false);
    assert_int_equal(watch_cut(watch)->total.counts[FAULTS].value, 1000);
    const struct frame *frame = watch_cut(watch);
    assert_true(frame->cpus.items[1].offline);
    assert_cell(frame->cpus.items[1].row.counts[FAULTS], 0, QUALITY_NOT_COUNTED);
    assert_exact(frame->total.counts[FAULTS], 0);
    kernel_set_online(&watch->kernel, 1, true);
    frame = watch_cut(watch);
    assert_false(frame->cpus.items[1].offline);
    assert_cell(frame->cpus.items[1].row.counts[FAULTS], 0, QUALITY_NOT_COUNTED);
    expect_cpu_1_to_count_again(watch);
}

static void a_cpu_that_returns_within_an_interval_is_noticed(void **state)
{
    struct watch *watch = *state;
    watch_start(watch, EVENTS);
    watch_run(watch, 1, APP, 1000, 100);
    watch_run(watch, 1, 0, 0, 1);
    kernel_set_online(&watch->kernel, 1, false);
    kernel_set_online(&watch->kernel, 1, true);
    watch_run(watch, 1, APP, 500, 5);
    watch_run(watch, 1, 0, 0, 1);
    assert_cell(watch_cut(watch)->total.counts[FAULTS], 1500, QUALITY_ESTIMATED);
    assert_true(watch_has_note(watch, "went offline"));
    expect_cpu_1_to_count_again(watch);
}

static void a_cpu_that_was_never_online_can_join(void **state)
{
    struct watch *watch = *state;
    kernel_set_online(&watch->kernel, 1, false);
    watch_start(watch, EVENTS);
    assert_int_equal(watch_cut(watch)->cpus.count, 3);
    kernel_set_online(&watch->kernel, 1, true);
    assert_int_equal(watch_cut(watch)->cpus.count, 4);
    expect_cpu_1_to_count_again(watch);
}

static void sparse_cpus_keep_their_numbers(void **state)
{
    static const int cpus[] = {0, 2, 3, 300};
    (void)state;
    for (enum source_kind source = SOURCE_CPU; source <= SOURCE_BPF; source++) {
        struct watch *watch = watch_create("0,2-3,300");
        watch->config.source = source;
        watch_start(watch, EVENTS);
        watch_run(watch, 300, APP, 77, 500);
        const struct frame *frame = watch_cut(watch);
        assert_int_equal(frame->cpus.count, ARRAY_COUNT(cpus));
        for (size_t i = 0; i < ARRAY_COUNT(cpus); i++) {
            assert_int_equal(frame->cpus.items[i].cpu, cpus[i]);
            assert_int_equal(frame->cpus.items[i].row.cpu_ns.value, cpus[i] == 300 ? 500 * MS : 0);
        }
        assert_exact(watch_row(watch, APP)->counts[FAULTS], 77);
        watch_destroy(watch);
    }
}

static void only_the_chosen_cpus_are_counted(void **state)
{
    struct watch *watch = *state;
    cpulist_add(&watch->target.cpus, 2);
    watch_start(watch, EVENTS);
    watch_run(watch, 0, OTHER, 1000, 0);
    watch_run(watch, 2, APP, 6, 50);
    const struct frame *frame = watch_cut(watch);
    assert_int_equal(frame->cpus.count, 1);
    assert_exact(frame->total.counts[FAULTS], 6);
    assert_null(watch_find_row(watch, OTHER));
}

static void a_suspend_is_flagged_and_is_no_measured_time(void **state)
{
    struct watch *watch = *state;
    watch_start(watch, EVENTS);
    watch_run(watch, 0, APP, 10, 100);
    watch_run(watch, 0, 0, 0, 0);
    kernel_set_online(&watch->kernel, 1, false);
    watch->kernel.suspended_ns += 3600 * NS_PER_S;
    kernel_set_online(&watch->kernel, 1, true);
    kernel_advance(&watch->kernel, 100 * MS);
    const struct frame *frame = watch_cut(watch);
    assert_int_equal(frame->suspended_ns, 3600 * NS_PER_S);
    assert_int_equal(frame->elapsed_ns, 200 * MS);
    assert_cell(frame->total.counts[FAULTS], 10, QUALITY_ESTIMATED);
    expect_cpu_1_to_count_again(watch);
    assert_int_equal(watch->frame->suspended_ns, 0);
}

/* Samples then carry ids from a v1 tree, whose root has the same id as that of the v2 tree. */
static void cgroups_are_right_where_perf_is_in_a_v1_tree(void **state)
{
    struct watch *watch = *state;
    struct tree *tree = &watch->kernel.tree;
    struct stat root;
    tree_write(tree, "proc/self/mountinfo", "30 1 0:12 / %s rw - cgroup2 none rw\n", tree->root);
    tree_write(tree, "proc/self/cgroup", "7:perf_event:/\n0::/\n");
    tree_write(tree, "web/cgroup.procs", "%d\n", APP);
    assert_int_equal(stat(tree->root, &root), 0);
    watch->kernel.cgroup_id = root.st_ino;
    kernel_find_task(&watch->kernel, APP)->cgroup = "/web";
    watch->target.kind = TARGET_CGROUP;
    watch->target.cgroup = "web";
    watch_start(watch, EVENTS);
    watch_run(watch, 0, APP, 12, 10);
    watch_run(watch, 0, OTHER, 1000, 10);
    assert_exact(watch_cut(watch)->total.counts[FAULTS], 12);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        WATCH_TEST(counts_are_split_at_switches),
        WATCH_TEST(a_task_that_runs_across_the_cut_is_split_at_the_read),
        WATCH_TEST(records_without_a_tid_go_to_the_task_that_exited),
        WATCH_TEST(without_an_exit_they_go_to_the_process_or_to_nobody),
        WATCH_TEST(a_reused_pid_gets_a_row_of_its_own),
        WATCH_TEST(a_fork_that_is_recorded_late_makes_no_second_task),
        cmocka_unit_test(a_counter_that_steps_back_gives_no_spike),
        WATCH_TEST(what_lost_records_hide_comes_from_the_account),
        WATCH_TEST(a_child_whose_birth_was_lost_is_found_again),
        WATCH_TEST(records_that_wrap_a_small_ring_are_all_counted),
        WATCH_TEST(the_work_of_a_task_without_samples_comes_from_its_account),
        WATCH_TEST(the_task_after_one_without_samples_is_not_charged_for_it),
        WATCH_TEST(a_late_timer_is_not_taken_for_idleness),
        WATCH_TEST(a_late_timer_after_a_rest_leaves_the_rows_to_the_scheduler),
        WATCH_TEST(a_throttled_cpu_is_estimated),
        WATCH_TEST(the_governor_engages_and_returns),
        WATCH_TEST(exact_turns_the_governor_off),
        WATCH_TEST(a_cpu_that_leaves_is_offline_and_then_counts_again),
        WATCH_TEST(a_cpu_that_returns_within_an_interval_is_noticed),
        WATCH_TEST(a_cpu_that_was_never_online_can_join),
        cmocka_unit_test(sparse_cpus_keep_their_numbers),
        WATCH_TEST(only_the_chosen_cpus_are_counted),
        WATCH_TEST(a_suspend_is_flagged_and_is_no_measured_time),
        WATCH_TEST(cgroups_are_right_where_perf_is_in_a_v1_tree),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
