/* The bpf source on a scripted kernel that lacks room, hooks or counters. */
#include "tests/support/kernel_bpf.h"
#include "tests/support/machines.h"
#include "tests/support/watch.h"

#define MS NS_PER_MS
#define EVENTS "page-faults,context-switches,cycles"

enum {
    FAULTS,
    SWITCHES,
    CYCLES,
};

static struct watch *watch_with_bpf(enum target_kind kind)
{
    struct watch *watch = watch_create("0-1");
    machine_add_core(&watch->kernel.tree, "cpu", PERF_TYPE_RAW, NULL);
    watch->kernel.hardware_counters = 2;
    kernel_allow_bpf(&watch->kernel);
    watch_choose_app(watch, kind);
    return watch;
}

/* Takes ten cycles for each fault, and stays on the CPU. */
static void start_work(struct watch *watch, int cpu, pid_t tid, uint64_t faults, uint64_t ms)
{
    watch_run(watch, cpu, tid, faults, ms);
    kernel_count(&watch->kernel, cpu, PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES, 10 * faults);
}

static void work(struct watch *watch, int cpu, pid_t tid, uint64_t faults, uint64_t ms)
{
    start_work(watch, cpu, tid, faults, ms);
    kernel_switch(&watch->kernel, cpu, 0);
}

static void run_brief_child(struct watch *watch, pid_t parent, pid_t child, uint64_t faults)
{
    kernel_switch(&watch->kernel, 0, parent);
    kernel_spawn(&watch->kernel, parent, child, child, "brief");
    start_work(watch, 0, child, faults, 50);
    kernel_exit(&watch->kernel, 0);
    kernel_switch(&watch->kernel, 0, 0);
}

static void a_full_ring_leaves_totals_whole_and_the_work_unattributed(void **state)
{
    enum {
        CHILDREN = 20
    };
    (void)state;
    for (enum target_kind kind = TARGET_MACHINE; kind <= TARGET_CGROUP; kind++) {
        struct watch *watch = watch_with_bpf(kind);
        watch_start(watch, EVENTS);
        watch->kernel.bpf.ring_bytes = 0;
        for (pid_t i = 0; i < CHILDREN; i++) {
            run_brief_child(watch, APP, CHILD + 2 * i, 100);
            run_brief_child(watch, OTHER, CHILD + 2 * i + 1, 7);
        }
        work(watch, 1, APP, 5, 100);
        const struct frame *frame = watch_cut(watch);
        uint64_t unreported = CHILDREN * (kind == TARGET_MACHINE ? 107 : 100);
        assert_exact(frame->total.counts[FAULTS], unreported + 5);
        assert_exact(frame->total.counts[CYCLES], 10 * (unreported + 5));
        assert_cell(frame->total.cpu_ns,
                    (CHILDREN * (kind == TARGET_MACHINE ? 100 : 50) + 100) * MS, QUALITY_ESTIMATED);
        assert_cell(frame->unattributed.counts[FAULTS], unreported, QUALITY_ESTIMATED);
        assert_exact(watch_row(watch, APP)->counts[FAULTS], 5);
        assert_true(watch_has_note(watch, "records were lost"));

        watch->kernel.bpf.ring_bytes = 1 << 20;
        work(watch, 1, APP, 9, 100);
        assert_exact(watch_cut(watch)->total.counts[FAULTS], 9);
        assert_exact(watch->frame->total.cpu_ns, 100 * MS);
        watch_destroy(watch);
    }
}

static void the_kernel_follows_the_births_whose_perf_records_are_lost(void **state)
{
    enum {
        CHILDREN = 60
    };
    (void)state;
    struct watch *watch = watch_with_bpf(TARGET_TASKS);
    watch->kernel.most_ring_pages = 1;
    watch_start(watch, EVENTS);
    for (pid_t i = 0; i < CHILDREN; i++)
        run_brief_child(watch, APP, CHILD + i, 100);
    collector_poll(watch->collector);
    run_brief_child(watch, OTHER, CHILD + CHILDREN, 7); /* the next record tells of the loss */
    assert_exact(watch_cut(watch)->total.counts[FAULTS], 100 * CHILDREN);
    assert_true(watch_has_note(watch, "records were lost"));
    watch_destroy(watch);
}

static void work_from_before_a_start_that_failed_to_read_is_not_shown(void **state)
{
    (void)state;
    struct watch *watch = watch_with_bpf(TARGET_USER);
    watch_start(watch, EVENTS);
    collector_stop(watch->collector);
    watch_take(watch);
    work(watch, 0, APP, 1000, 60000);
    watch->kernel.failing_calls = 1U << CALL_BPF_WALK;
    collector_start(watch->collector);
    watch->kernel.failing_calls = 0;
    work(watch, 0, APP, 3, 100);
    assert_cell(watch_cut(watch)->total.cpu_ns, 0, QUALITY_NOT_COUNTED);
    work(watch, 0, APP, 4, 100);
    assert_exact(watch_cut(watch)->total.cpu_ns, 100 * MS);
    assert_exact(watch_row(watch, APP)->counts[FAULTS], 4);
    watch_destroy(watch);
}

static void work_that_a_failed_read_missed_comes_in_the_next_interval(void **state)
{
    (void)state;
    struct watch *watch = watch_with_bpf(TARGET_TASKS);
    watch_start(watch, EVENTS);
    watch->kernel.failing_calls = 1U << CALL_BPF_FETCH;
    work(watch, 0, APP, 3, 100);
    watch_cut(watch);
    assert_cell(watch_row(watch, APP)->counts[FAULTS], 0, QUALITY_NOT_COUNTED);
    watch->kernel.failing_calls = 0;
    work(watch, 0, APP, 4, 100);
    assert_cell(watch_cut(watch)->total.counts[FAULTS], 7, QUALITY_ESTIMATED);
    assert_cell(watch_row(watch, APP)->counts[FAULTS], 7, QUALITY_ESTIMATED);
    watch_destroy(watch);
}

static void check_without_hook(enum hook hook, enum target_kind kind)
{
    struct watch *watch = watch_with_bpf(kind);
    watch->kernel.bpf.refused_hooks = 1U << hook;
    watch->kernel.bpf.sleepers = 1000;
    watch->config.source = SOURCE_BPF;
    watch->config.fields = fields_union(watch->config.fields, fields_of_probes());
    watch_start(watch, EVENTS);
    for (int interval = 0; interval < 3; interval++) {
        work(watch, 0, APP, 30, 100);
        work(watch, 1, APP, 20, 100);
        const struct frame *frame = watch_cut(watch);
        const struct row *row = watch_row(watch, APP);
        assert_exact(row->cpu_ns, 200 * MS);
        assert_exact(row->counts[SWITCHES], 2);
        assert_exact(frame->total.cpu_ns, 200 * MS);
        enum quality faults = hook == HOOK_FAULTS ? QUALITY_ESTIMATED : QUALITY_EXACT;
        assert_cell(row->counts[FAULTS], 50, faults);
        assert_cell(frame->total.counts[FAULTS], 50, faults);
        if (hook == HOOK_COUNTERS)
            assert_cell(row->counts[CYCLES], 0, QUALITY_UNSUPPORTED);
        else
            assert_exact(row->counts[CYCLES], 500);
        if (hook == HOOK_MIGRATIONS)
            assert_int_equal(frame->cpus.items[0].row.cpu_ns.quality, QUALITY_ESTIMATED);
        else
            assert_exact(frame->cpus.items[0].row.cpu_ns, 100 * MS);
        assert_int_equal(quality_has_value(row_get(frame, row, FIELD_SYSCALLS).quality),
                         hook != HOOK_OF_PROBE + PROBE_SYSCALLS);
        assert_int_equal(watch_has_note(watch, "refused the hook"), hook >= HOOK_FAULTS);
    }
    watch_destroy(watch);
}

static void a_refused_hook_costs_only_its_own_fields(void **state)
{
    (void)state;
    for (enum hook hook = HOOK_LIVES + 1; hook < HOOK_COUNT; hook++) {
        check_without_hook(hook, TARGET_MACHINE);
        check_without_hook(hook, TARGET_TASKS);
    }
}

static void auto_takes_another_source_only_for_a_hook_that_it_needs(void **state)
{
    (void)state;
    for (enum hook hook = HOOK_LIVES; hook < HOOK_COUNT; hook++) {
        struct watch *watch = watch_with_bpf(TARGET_MACHINE);
        watch->kernel.bpf.refused_hooks = 1U << hook;
        watch_start(watch, EVENTS);
        assert_string_equal(collector_source_name(watch->collector),
                            hook == HOOK_LIVES || hook == HOOK_COUNTERS ? "cpu" : "bpf");
        work(watch, 0, APP, 30, 100);
        watch_cut(watch);
        assert_exact(watch_row(watch, APP)->counts[CYCLES], 300);
        watch_destroy(watch);
    }
}

static void among_many_sleepers_only_the_tasks_that_woke_are_read(void **state)
{
    (void)state;
    for (int refused = 0; refused <= 1; refused++) {
        struct watch *watch = watch_with_bpf(TARGET_MACHINE);
        watch->kernel.bpf.sleepers = 700;
        watch->kernel.bpf.refused_hooks = refused ? 1U << HOOK_WAKEUPS : 0;
        watch_start(watch, EVENTS);
        for (int interval = 0; interval < 5; interval++) {
            size_t walks = watch->kernel.calls[CALL_BPF_WALK];
            pid_t tid = interval % 2 ? APP : OTHER;
            work(watch, 0, tid, 30, 100);
            watch_cut(watch);
            assert_exact(watch_row(watch, tid)->counts[FAULTS], 30);
            assert_int_equal(watch->kernel.calls[CALL_BPF_WALK] - walks, refused || interval < 2);
        }
        watch_destroy(watch);
    }
}

static void a_task_without_records_keeps_its_time_and_gets_them_later(void **state)
{
    (void)state;
    struct watch *watch = watch_with_bpf(TARGET_TASKS);
    watch_start(watch, EVENTS);
    watch->kernel.bpf.no_memory = true;
    kernel_switch(&watch->kernel, 0, APP);
    kernel_spawn(&watch->kernel, APP, CHILD, CHILD, "child");
    work(watch, 0, CHILD, 30, 500);
    assert_int_equal(watch_cut(watch)->total.counts[FAULTS].quality, QUALITY_ESTIMATED);
    assert_exact(watch_row(watch, CHILD)->cpu_ns, 500 * MS);
    assert_int_equal(watch_row(watch, CHILD)->counts[CYCLES].quality, QUALITY_ESTIMATED);
    watch->kernel.bpf.no_memory = false;
    watch_cut(watch);
    work(watch, 0, CHILD, 40, 500);
    assert_exact(watch_cut(watch)->total.counts[FAULTS], 40);
    assert_exact(watch_row(watch, CHILD)->counts[CYCLES], 400);
    watch_destroy(watch);
}

/* A new event has every task's records made, which must not hide that a task had none until then.
 */
static void records_that_are_made_in_the_middle_of_an_interval_are_marked(void **state)
{
    (void)state;
    struct watch *watch = watch_with_bpf(TARGET_MACHINE);
    watch_start(watch, "page-faults");
    watch->kernel.bpf.no_memory = true;
    kernel_switch(&watch->kernel, 0, APP);
    kernel_spawn(&watch->kernel, APP, CHILD, CHILD, "child");
    work(watch, 0, CHILD, 30, 500);
    watch->kernel.bpf.no_memory = false;
    watch_parse(watch, EVENTS);
    collector_set_events(watch->collector, &watch->events);
    watch_take(watch);
    assert_int_equal(watch_row(watch, CHILD)->counts[FAULTS].quality, QUALITY_ESTIMATED);
    watch_destroy(watch);
}

static void counters_that_take_turns_are_scaled_with_or_without_their_times(void **state)
{
    static const struct {
        unsigned running_percent;
        uint64_t cycles;
        enum quality with_times, without;
    } steps[] = {
        {100, 4000, QUALITY_EXACT, QUALITY_EXACT},
        {25, 4000, QUALITY_SCALED, QUALITY_ESTIMATED},
        {25, 0, QUALITY_SCALED, QUALITY_ESTIMATED},
        {0, 4000, QUALITY_NOT_COUNTED, QUALITY_NOT_COUNTED},
        {100, 4000, QUALITY_EXACT, QUALITY_EXACT},
    };
    (void)state;
    for (int variant = 0; variant < 4; variant++) {
        bool machine = variant & 1, times = variant & 2;
        struct watch *watch = watch_with_bpf(machine ? TARGET_MACHINE : TARGET_TASKS);
        watch->kernel.bpf.no_counter_times = !times;
        watch_start(watch, EVENTS);
        for (size_t i = 0; i < ARRAY_COUNT(steps); i++) {
            watch->kernel.running_percent = steps[i].running_percent;
            work(watch, 0, APP, steps[i].cycles / 10, 1000);
            collector_cut(watch->collector);
            watch->kernel.running_percent = steps[(i + 1) % ARRAY_COUNT(steps)].running_percent;
            const struct frame *frame = watch_take(watch);
            enum quality quality = times ? steps[i].with_times : steps[i].without;
            uint64_t cycles = quality_has_value(quality) ? steps[i].cycles : 0;
            assert_cell(watch_row(watch, APP)->counts[CYCLES], cycles, quality);
            assert_cell(frame->total.counts[CYCLES], cycles,
                        machine ? steps[i].with_times : quality);
        }
        watch_destroy(watch);
    }
}

static void a_storm_of_switches_takes_counters_from_rows_and_not_from_totals(void **state)
{
    (void)state;
    struct watch *watch = watch_with_bpf(TARGET_MACHINE);
    watch_start(watch, EVENTS);
    for (int interval = 0; interval < 4; interval++) {
        uint64_t turns = interval < 2 ? 3000 : 3;
        for (uint64_t i = 0; i < turns; i++)
            work(watch, 0, APP, 1, 0);
        work(watch, 0, APP, 0, 1);
        assert_exact(watch_cut(watch)->total.counts[CYCLES], 10 * turns);
        assert_exact(watch_row(watch, APP)->counts[FAULTS], turns);
        bool governed = interval == 1 || interval == 2;
        assert_cell(watch_row(watch, APP)->counts[CYCLES], governed ? 0 : 10 * turns,
                    governed ? QUALITY_NOT_COUNTED : QUALITY_EXACT);
    }
    watch_destroy(watch);
}

static void a_task_that_changes_its_user_puts_that_interval_in_doubt(void **state)
{
    (void)state;
    struct watch *watch = watch_with_bpf(TARGET_USER);
    watch_start(watch, EVENTS);
    work(watch, 0, APP, 30, 100);
    assert_exact(watch_cut(watch)->total.counts[FAULTS], 30);
    work(watch, 0, APP, 30, 100);
    kernel_find_task(&watch->kernel, APP)->uid++;
    assert_cell(watch_cut(watch)->total.counts[FAULTS], 0, QUALITY_ESTIMATED);
    work(watch, 0, APP, 30, 100);
    assert_exact(watch_cut(watch)->total.counts[FAULTS], 0);
    watch_destroy(watch);
}

static void time_that_a_cpu_without_ticks_has_yet_to_bill_is_counted_once(void **state)
{
    (void)state;
    struct watch *watch = watch_with_bpf(TARGET_TASKS);
    cpulist_add(&watch->kernel.tickless, 1);
    watch_run(watch, 1, APP, 0, 300);
    watch_start(watch, EVENTS);
    for (int interval = 0; interval < 4; interval++) {
        kernel_advance(&watch->kernel, 400 * MS);
        if (interval % 2)
            kernel_bill(kernel_find_task(&watch->kernel, APP));
        const struct frame *frame = watch_cut(watch);
        assert_exact(watch_row(watch, APP)->cpu_ns, frame->elapsed_ns);
    }
    watch_destroy(watch);
}

static void a_wait_for_a_cpu_that_is_not_known_leaves_the_other_states(void **state)
{
    struct watch *watch = *state;
    struct kernel_task *app = kernel_find_task(&watch->kernel, APP);
    watch->config.source = SOURCE_BPF;
    watch->config.fields = fields_union(FIELDS_DEFAULT, FIELDS_WAITS);
    watch_start(watch, "page-faults");
    watch_run(watch, 0, APP, 0, 10);
    watch_run(watch, 0, 0, 0, 100);
    app->runq_ns += 100 * NS_PER_MS;
    VEC_FOREACH (traced, &watch->kernel.program->tasks)
        traced->ledger.unchecked_sleeps += traced->task == app;
    const struct frame *frame = watch_cut(watch);
    const struct row *row = watch_row(watch, APP);
    assert_cell(row_get(frame, row, FIELD_WAIT_RUNNING), 10 * NS_PER_MS, QUALITY_ESTIMATED);
    assert_int_equal(row_get(frame, row, FIELD_ASLEEP_IN).quality, QUALITY_ESTIMATED);
    assert_int_equal(row_get(frame, row, FIELD_WAIT_QUEUED).quality, QUALITY_NOT_COUNTED);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_full_ring_leaves_totals_whole_and_the_work_unattributed),
        cmocka_unit_test(the_kernel_follows_the_births_whose_perf_records_are_lost),
        cmocka_unit_test(work_from_before_a_start_that_failed_to_read_is_not_shown),
        cmocka_unit_test(work_that_a_failed_read_missed_comes_in_the_next_interval),
        cmocka_unit_test(a_refused_hook_costs_only_its_own_fields),
        cmocka_unit_test(auto_takes_another_source_only_for_a_hook_that_it_needs),
        cmocka_unit_test(among_many_sleepers_only_the_tasks_that_woke_are_read),
        cmocka_unit_test(a_task_without_records_keeps_its_time_and_gets_them_later),
        cmocka_unit_test(records_that_are_made_in_the_middle_of_an_interval_are_marked),
        cmocka_unit_test(counters_that_take_turns_are_scaled_with_or_without_their_times),
        cmocka_unit_test(a_storm_of_switches_takes_counters_from_rows_and_not_from_totals),
        cmocka_unit_test(a_task_that_changes_its_user_puts_that_interval_in_doubt),
        cmocka_unit_test(time_that_a_cpu_without_ticks_has_yet_to_bill_is_counted_once),
        WATCH_TEST(a_wait_for_a_cpu_that_is_not_known_leaves_the_other_states),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
