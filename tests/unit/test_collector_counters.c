/* Counters of threads, core types and devices on a scripted kernel, and the choice of source. */
#include <errno.h>
#include <string.h>

#include "model/rate.h"
#include "tests/support/machines.h"
#include "tests/support/watch.h"

#define MS NS_PER_MS
#define RAPL_PACKAGE 2
#define MSR_MARGIN 7

static void add_pmu(struct watch *watch, size_t counters)
{
    machine_add_core(&watch->kernel.tree, "cpu", PERF_TYPE_RAW, NULL);
    watch->kernel.hardware_counters = counters;
}

static void burn(struct watch *watch, int cpu, pid_t tid, uint64_t cycles, uint64_t ms)
{
    kernel_switch(&watch->kernel, cpu, tid);
    kernel_count(&watch->kernel, cpu, PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES, cycles);
    kernel_count(&watch->kernel, cpu, PERF_TYPE_HARDWARE, PERF_COUNT_HW_INSTRUCTIONS, 2 * cycles);
    kernel_advance(&watch->kernel, ms * MS);
    kernel_switch(&watch->kernel, cpu, 0);
}

static size_t stalled_read;

static void stall_before_read(struct kernel *kernel)
{
    if (kernel->calls[CALL_READ] != stalled_read)
        return;
    kernel->before_call = NULL;
    kernel_fault(kernel, 0, 600);
}

static void the_threads_of_one_process_are_read_a_few_at_a_time(void **state)
{
    enum {
        THREADS = 50
    };
    struct watch *watch = *state;
    struct kernel *kernel = &watch->kernel;
    watch->config.source = SOURCE_PROC;
    /* The devices' files are as many for one thread as for all. */
    watch->config.fields = fields_without(watch->config.fields, fields_of_owner(OWNER_ROW));
    for (pid_t tid = CHILD; tid < CHILD + THREADS; tid++)
        kernel_spawn(kernel, 0, APP, tid, "worker");
    watch_attach(watch, APP);
    watch_start(watch, "page-faults");
    /* First no thread is known to be active, then all are. */
    for (int round = 0; round < 2; round++) {
        for (pid_t tid = CHILD; tid < CHILD + THREADS; tid++)
            watch_run(watch, 0, tid, 7, 400);
        kernel_switch(kernel, 0, 0);
        kernel->file_open_ns = MS / 4;
        size_t calls = 0;
        frame_release(watch->frame);
        do {
            size_t opened = kernel->calls[CALL_FILE_OPEN];
            if (calls++)
                collector_poll(watch->collector);
            else
                collector_cut(watch->collector);
            assert_in_range(kernel->calls[CALL_FILE_OPEN] - opened, 0, THREADS / 2);
            kernel->now_ns += MS / 10;
        } while (!(watch->frame = collector_take(watch->collector)));
        kernel->file_open_ns = 0;
        assert_exact(watch->frame->total.counts[0], 7 * THREADS);
        for (pid_t tid = CHILD; tid < CHILD + THREADS; tid++)
            assert_exact(watch_row(watch, tid)->counts[0], 7);
    }
}

/* Its first row is from /proc, which is read after the cut, and its second from its counters. */
static void a_newborns_burst_across_a_cut_is_marked(void **state)
{
    struct watch *watch = *state;
    struct kernel *kernel = &watch->kernel;
    watch_attach(watch, APP);
    watch_start(watch, "page-faults");
    watch_run(watch, 0, APP, 0, 400);
    kernel_spawn(kernel, APP, CHILD, CHILD, "child");
    watch_run(watch, 0, CHILD, 100, 10);
    collector_poll(watch->collector);
    watch_run(watch, 0, CHILD, 200, 10);
    kernel->file_open_ns = MS;
    collector_cut(watch->collector);
    kernel->file_open_ns = 0;
    kernel_fault(kernel, 0, 120);
    assert_cell(watch_take(watch)->total.counts[0], 420, QUALITY_ESTIMATED);
    assert_cell(watch_row(watch, CHILD)->counts[0], 420, QUALITY_ESTIMATED);
    watch_run(watch, 0, CHILD, 50, 400);
    assert_exact(watch_cut(watch)->total.counts[0], 170);
    assert_exact(watch_row(watch, CHILD)->counts[0], 170);
}

/* ratetop can lose its CPU between reading the total and reading the rows, also twice in a row. */
static void a_stall_among_the_reads_counts_nothing_twice(void **state)
{
    struct watch *watch = *state;
    struct kernel *kernel = &watch->kernel;
    watch_attach(watch, APP);
    watch_start(watch, "page-faults");
    kernel_switch(kernel, 0, APP);
    uint64_t before = kernel->faults, total = 0;
    for (size_t stalls = 1; stalls <= 2; stalls++) {
        for (size_t cut = 0; cut < 3 * (stalls + 1); cut++) {
            stalled_read = kernel->calls[CALL_READ] + cut / (stalls + 1);
            kernel->before_call = cut % (stalls + 1) < stalls ? stall_before_read : NULL;
            kernel_fault(kernel, 0, 1000);
            kernel_advance(kernel, 10 * MS);
            const struct frame *frame = watch_cut(watch);
            total += frame->total.counts[0].value;
            assert_exact(frame->unattributed.counts[0], 0);
        }
        assert_int_equal(total, kernel->faults - before);
    }
}

static void a_late_thread_is_in_the_total_once(void **state)
{
    struct watch *watch = *state;
    watch_attach(watch, APP);
    watch_start(watch, "page-faults");
    assert_string_equal(collector_source_name(watch->collector), "task");
    watch_run(watch, 0, APP, 10, 10);
    kernel_spawn(&watch->kernel, APP, APP, CHILD, "app");
    watch_run(watch, 1, CHILD, 3, 5);
    collector_poll(watch->collector);
    watch_run(watch, 1, CHILD, 100, 10);
    watch_run(watch, 2, OTHER, 1000, 0);
    const struct frame *frame = watch_cut(watch);
    assert_exact(frame->total.counts[0], 113);
    assert_exact(watch_row(watch, APP)->counts[0], 10);
    assert_exact(watch_row(watch, CHILD)->counts[0], 103);
    assert_exact(frame->unattributed.counts[0], 0);

    kernel_fault(&watch->kernel, 1, 8);
    kernel_exit(&watch->kernel, 1);
    watch_run(watch, 1, 0, 0, 1);
    assert_exact(watch_cut(watch)->total.counts[0], 8);
    assert_exact(watch_row(watch, CHILD)->counts[0], 8);
    assert_exact(watch_cut(watch)->total.counts[0], 0);
}

static void core_types_are_summed_and_not_scaled(void **state)
{
    (void)state;
    static const enum source_kind sources[] = {SOURCE_CPU, SOURCE_TASK, SOURCE_BPF};
    for (size_t i = 0; i < ARRAY_COUNT(sources); i++) {
        enum source_kind source = sources[i];
        struct watch *watch = watch_create("0-3");
        machine_add_hybrid(&watch->kernel.tree);
        cpulist_parse(&watch->kernel.atom_cpus, "2-3");
        watch->kernel.hardware_counters = 4;
        watch->config.source = source;
        watch_attach(watch, APP);
        watch_start(watch, "cycles");
        burn(watch, 0, APP, 3000, 30);
        burn(watch, 3, APP, 500, 10);
        const struct frame *frame = watch_cut(watch);
        assert_exact(frame->total.counts[0], 3500);
        assert_exact(watch_row(watch, APP)->counts[0], 3500);
        assert_true(rate_coverage(&frame->events[0]) == 1);
        if (source != SOURCE_TASK) {
            assert_int_equal(frame->cpus.items[3].core_type, 'E');
            assert_exact(frame->cpus.items[3].row.counts[0], 500);
        }
        burn(watch, 2, APP, 40, 10);
        assert_exact(watch_cut(watch)->total.counts[0], 40);
        if (source == SOURCE_TASK) {
            watch->kernel.running_percent = 50;
            burn(watch, 0, APP, 600, 10);
            burn(watch, 2, APP, 200, 10);
            assert_cell(watch_cut(watch)->total.counts[0], 800, QUALITY_SCALED);
        }
        watch_destroy(watch);
    }
}

static void multiplexed_counts_are_scaled_by_the_intervals_own_times(void **state)
{
    static const struct {
        unsigned running_percent;
        uint64_t cycles;
        struct cell wanted;
    } steps[] = {
        {25, 400, {400, QUALITY_SCALED}},
        {10, 1000, {1000, QUALITY_SCALED}},
        {100, 10, {10, QUALITY_EXACT}},
        {0, 500, {0, QUALITY_NOT_COUNTED}},
    };
    struct watch *watch = *state;
    add_pmu(watch, 1);
    watch_attach(watch, APP);
    watch_start(watch, "cycles");
    for (size_t i = 0; i < ARRAY_COUNT(steps); i++) {
        watch->kernel.running_percent = steps[i].running_percent;
        burn(watch, 0, APP, steps[i].cycles, 1000);
        const struct frame *frame = watch_cut(watch);
        assert_cell(frame->total.counts[0], steps[i].wanted.value, steps[i].wanted.quality);
        assert_int_equal(frame->events[0].running_ns, 10 * MS * steps[i].running_percent);
        assert_int_equal(frame->events[0].enabled_ns, NS_PER_S);
    }
    watch->kernel.running_percent = 100;
    burn(watch, 0, APP, INT64_MAX - 1000, 1);
    watch_cut(watch);
    burn(watch, 0, APP, 5000, 1);
    assert_exact(watch_cut(watch)->total.counts[0], 5000);
}

static void use_energy(struct watch *watch, uint64_t joules_each)
{
    CPULIST_FOREACH (cpu, &watch->kernel.online)
        kernel_count(&watch->kernel, cpu, MACHINE_POWER_TYPE, RAPL_PACKAGE, joules_each << 32);
    kernel_advance(&watch->kernel, 100 * MS);
}

static void a_device_is_counted_once_for_each_package(void **state)
{
    struct watch *watch = *state;
    machine_add_devices(&watch->kernel.tree);
    watch_start(watch, "power/energy-pkg/");
    watch_run(watch, 0, APP, 0, 0);
    use_energy(watch, 3);
    const struct frame *frame = watch_cut(watch);
    assert_exact(frame->total.counts[0], UINT64_C(6) << 32);
    assert_true(rate_per_second(frame, &frame->total, 0).value == 60);
    assert_cell(watch_row(watch, APP)->counts[0], 0, QUALITY_NOT_COUNTED);
    assert_cell(frame->cpus.items[1].row.counts[0], 0, QUALITY_NOT_COUNTED);
}

static void a_device_whose_cpu_is_offline_is_not_taken_for_quiet(void **state)
{
    struct watch *watch = *state;
    machine_add_devices(&watch->kernel.tree);
    watch_start(watch, "power/energy-pkg/");
    use_energy(watch, 1);
    watch_cut(watch);
    kernel_set_online(&watch->kernel, 2, false);
    for (int i = 0; i < 3; i++) {
        use_energy(watch, 1);
        assert_cell(watch_cut(watch)->total.counts[0], UINT64_C(1) << 32, QUALITY_ESTIMATED);
    }
}

static void a_device_counts_again_after_hotplug_at_a_short_interval(void **state)
{
    struct watch *watch = *state;
    machine_add_devices(&watch->kernel.tree);
    watch->config.interval_ns = 10 * MS;
    watch_start(watch, "power/energy-pkg/");
    for (int i = 0; i < 6; i++) {
        if (i == 1) {
            kernel_set_online(&watch->kernel, 2, false);
            kernel_set_online(&watch->kernel, 2, true);
        }
        kernel_count(&watch->kernel, 2, MACHINE_POWER_TYPE, RAPL_PACKAGE, 5);
        watch_cut(watch);
    }
    assert_exact(watch->frame->total.counts[0], 5);
}

static void a_snapshot_is_a_reading_and_may_fall(void **state)
{
    struct watch *watch = *state;
    machine_add_devices(&watch->kernel.tree);
    watch_start(watch, "msr/cpu_thermal_margin/");
    for (uint64_t margin = 60; margin >= 40; margin -= 10) {
        kernel_find_counter(&watch->kernel, 0, MACHINE_MSR_TYPE, MSR_MARGIN)->count = margin;
        kernel_advance(&watch->kernel, 100 * MS);
        const struct frame *frame = watch_cut(watch);
        assert_exact(frame->cpus.items[0].row.counts[0], margin);
        assert_true(rate_per_second(frame, &frame->cpus.items[0].row, 0).value == (double)margin);
    }
}

static void each_refusal_steps_down_and_still_counts(void **state)
{
    static const struct {
        int paranoid;
        const char *source;
        enum quality faults, cycles;
        const char *fix;
    } levels[] = {
        {0, "cpu", QUALITY_EXACT, QUALITY_EXACT, NULL},
        {1, "task", QUALITY_EXACT, QUALITY_EXACT, "perf_event_paranoid=0"},
        {2, "task", QUALITY_EXACT, QUALITY_USER_ONLY, "perf_event_paranoid=0"},
        {3, "proc", QUALITY_EXACT, QUALITY_DENIED, "perf_event_paranoid is 3"},
    };
    (void)state;
    for (size_t i = 0; i < ARRAY_COUNT(levels); i++) {
        struct watch *watch = watch_create("0-1");
        add_pmu(watch, 4);
        watch->kernel.paranoid = levels[i].paranoid;
        watch_start(watch, "page-faults,context-switches,cycles");
        assert_string_equal(collector_source_name(watch->collector), levels[i].source);
        watch_run(watch, 0, APP, 50, 100);
        burn(watch, 0, APP, 900, 400);
        const struct frame *frame = watch_cut(watch);
        const struct row *row = watch_row(watch, APP);
        assert_exact(row->cpu_ns, 500 * MS);
        assert_cell(row->counts[0], 50, levels[i].faults);
        assert_exact(row->counts[1], 2);
        assert_cell(row->counts[2], quality_has_value(levels[i].cycles) ? 900 : 0,
                    levels[i].cycles);
        assert_int_equal(frame->total.counts[0].value, 50);
        assert_true(levels[i].fix ? watch_has_note(watch, levels[i].fix) : !frame->notes.count);
        watch_destroy(watch);
    }
}

static void a_seccomp_filter_is_not_blamed_on_locked_memory(void **state)
{
    struct watch *watch = *state;
    watch->kernel.open_error = EPERM;
    tree_write(&watch->kernel.tree, "proc/self/status", "Name:\tratetop\nSeccomp:\t2\n");
    watch_start(watch, "page-faults");
    watch_cut(watch);
    assert_string_equal(collector_source_name(watch->collector), "proc");
    assert_true(watch_has_note(watch, "seccomp"));
}

static void no_room_for_any_ring_names_the_limit(void **state)
{
    struct watch *watch = *state;
    watch->kernel.most_ring_pages = 0;
    watch->config.source = SOURCE_CPU;
    assert_false(watch_try(watch, "page-faults"));
    assert_non_null(strstr(watch->error.message, "perf_event_mlock_kb"));
}

static void linux_5_4_counts_under_both_perf_sources(void **state)
{
    (void)state;
    for (enum source_kind source = SOURCE_CPU; source <= SOURCE_TASK; source++) {
        struct watch *watch = watch_create("0-1");
        watch->kernel.version = 504;
        watch->config.source = source;
        watch_attach(watch, APP);
        watch_sample(watch, "page-faults", 5);
        watch_start(watch, "page-faults");
        watch_run(watch, 0, APP, 50, 100);
        assert_exact(watch_cut(watch)->total.counts[0], 50);
        assert_int_equal(watch->frame->profile->weight, 50);
        watch_destroy(watch);
    }
}

static void leaving_out_children_explains_itself_before_linux_5_13(void **state)
{
    struct watch *watch = *state;
    watch->kernel.version = 510;
    watch->kernel.paranoid = 2;
    watch_attach(watch, APP);
    watch->target.follow_children = false;
    watch_start(watch, "page-faults");
    watch_run(watch, 0, APP, 50, 500);
    assert_exact(watch_cut(watch)->total.counts[0], 50);
    assert_true(watch_has_note(watch, "Linux 5.13"));
}

static void change_events(struct watch *watch, const char *events)
{
    watch_parse(watch, events);
    collector_set_events(watch->collector, &watch->events);
    watch_take(watch);
}

static void events_come_and_go_and_the_others_stay_exact(void **state)
{
    (void)state;
    for (enum source_kind source = SOURCE_CPU; source <= SOURCE_BPF; source++) {
        struct watch *watch = watch_create("0-1");
        watch->config.source = source;
        watch_attach(watch, APP);
        watch_start(watch, "context-switches,page-faults");
        watch_run(watch, 0, APP, 11, 500);
        change_events(watch, "page-faults,minor-faults");
        assert_int_equal(watch->frame->event_count, 2); /* the one that goes is read a last time */
        assert_exact(watch->frame->total.counts[1], 11);
        watch_run(watch, 0, APP, 22, 500);
        watch_cut(watch);
        assert_exact(watch_row(watch, APP)->counts[0], 22);
        assert_exact(watch_row(watch, APP)->counts[1], 22);
        assert_exact(watch->frame->total.cpu_ns, (500 + WATCH_PATIENCE_MS) * MS);
        watch_run(watch, 0, APP, 33, 500);
        change_events(watch, "minor-faults");
        assert_exact(watch->frame->total.counts[0], 33);
        watch_run(watch, 0, APP, 44, 500);
        assert_exact(watch_cut(watch)->total.counts[0], 44);
        watch_destroy(watch);
    }
}

static void what_happens_while_counting_is_stopped_is_left_out(void **state)
{
    (void)state;
    for (enum source_kind source = SOURCE_CPU; source <= SOURCE_BPF; source++) {
        for (int attached = 0; attached <= 1; attached++) {
            struct watch *watch = watch_create("0-1");
            watch->config.source = source;
            if (attached)
                watch_attach(watch, APP);
            watch_start(watch, "page-faults");
            watch_run(watch, 0, APP, 11, 500);
            collector_stop(watch->collector);
            kernel_fault(&watch->kernel, 0, 1000);
            assert_exact(watch_take(watch)->total.counts[0], 11);
            watch_run(watch, 0, APP, 1000, 3000);
            collector_start(watch->collector);
            kernel_fault(&watch->kernel, 0, 22);
            kernel_advance(&watch->kernel, 500 * MS);
            assert_exact(watch_cut(watch)->total.counts[0], 22);
            assert_exact(watch_row(watch, APP)->cpu_ns, 500 * MS);
            assert_int_equal(watch->frame->elapsed_ns, 500 * MS);
            watch_destroy(watch);
        }
    }
}

static void hardware_totals_are_in_doubt_while_a_thread_may_be_missing(void **state)
{
    struct watch *watch = *state;
    add_pmu(watch, 1);
    watch->kernel.most_ring_pages = 1;
    watch_attach(watch, APP);
    watch_start(watch, "cycles");
    for (pid_t missed = CHILD; missed <= CHILD + 1; missed++) {
        for (pid_t brief = 100 * (missed - OTHER); brief % 100 < 50; brief++) {
            watch_run(watch, 0, APP, 0, 1);
            kernel_spawn(&watch->kernel, APP, CHILD + brief, CHILD + brief, "brief");
            watch_run(watch, 0, CHILD + brief, 0, 1);
            kernel_exit(&watch->kernel, 0);
        }
        watch_run(watch, 0, APP, 0, 1);
        kernel_spawn(&watch->kernel, APP, APP, missed, "missed");
        watch_cut(watch);
        for (int second = 0; second < 8; second++) {
            burn(watch, 0, APP, 7, 1);
            burn(watch, 1, missed, 50, 1000);
            struct cell total = watch_cut(watch)->total.counts[0];
            if (total.quality == QUALITY_EXACT || second == 7)
                assert_exact(total, 57);
        }
    }
}

static void a_new_event_owes_nothing_for_the_one_it_replaces(void **state)
{
    struct watch *watch = *state;
    kernel_spawn(&watch->kernel, 0, APP, CHILD, "worker");
    watch_attach(watch, APP);
    watch_start(watch, "page-faults");
    watch_run(watch, 0, CHILD, 1000, 10);
    kernel_exit(&watch->kernel, 0);
    watch_run(watch, 0, APP, 0, 1);
    collector_poll(watch->collector);
    change_events(watch, "minor-faults");
    kernel_spawn(&watch->kernel, APP, APP, CHILD + 1, "brief");
    watch_run(watch, 0, CHILD + 1, 70, 1);
    kernel_exit(&watch->kernel, 0);
    watch_run(watch, 0, 0, 0, 1);
    assert_exact(watch_cut(watch)->total.counts[0], 70);
}

/* From the sanitizer's runtime, whose header not every compiler installs. */
size_t __sanitizer_get_current_allocated_bytes(void); // NOLINT(bugprone-reserved-identifier,cert-*)

static void tasks_that_end_while_counting_is_stopped_are_forgotten(void **state)
{
    (void)state;
    for (enum source_kind source = SOURCE_CPU; source <= SOURCE_BPF; source++) {
        struct watch *watch = watch_create("0-1");
        watch->config.source = source;
        watch_attach(watch, APP);
        watch_start(watch, "page-faults");
        collector_stop(watch->collector);
        watch_take(watch);
        size_t settled_bytes = 0;
        for (pid_t pid = CHILD; pid < CHILD + 80; pid++) {
            watch_run(watch, 0, APP, 0, 100);
            kernel_spawn(&watch->kernel, APP, pid, pid, "brief");
            watch_run(watch, 0, pid, 0, 1);
            kernel_exit(&watch->kernel, 0);
            collector_poll(watch->collector);
            if (pid == CHILD + 20)
                settled_bytes = __sanitizer_get_current_allocated_bytes();
        }
        assert_in_range(__sanitizer_get_current_allocated_bytes(), 1, settled_bytes + 2048);
        watch_destroy(watch);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        WATCH_TEST(a_newborns_burst_across_a_cut_is_marked),
        WATCH_TEST(a_stall_among_the_reads_counts_nothing_twice),
        WATCH_TEST(the_threads_of_one_process_are_read_a_few_at_a_time),
        WATCH_TEST(a_late_thread_is_in_the_total_once),
        cmocka_unit_test(core_types_are_summed_and_not_scaled),
        WATCH_TEST(multiplexed_counts_are_scaled_by_the_intervals_own_times),
        WATCH_TEST(a_device_is_counted_once_for_each_package),
        WATCH_TEST(a_device_whose_cpu_is_offline_is_not_taken_for_quiet),
        WATCH_TEST(a_device_counts_again_after_hotplug_at_a_short_interval),
        WATCH_TEST(a_snapshot_is_a_reading_and_may_fall),
        cmocka_unit_test(each_refusal_steps_down_and_still_counts),
        WATCH_TEST(a_seccomp_filter_is_not_blamed_on_locked_memory),
        WATCH_TEST(no_room_for_any_ring_names_the_limit),
        cmocka_unit_test(linux_5_4_counts_under_both_perf_sources),
        WATCH_TEST(leaving_out_children_explains_itself_before_linux_5_13),
        cmocka_unit_test(events_come_and_go_and_the_others_stay_exact),
        cmocka_unit_test(what_happens_while_counting_is_stopped_is_left_out),
        WATCH_TEST(hardware_totals_are_in_doubt_while_a_thread_may_be_missing),
        WATCH_TEST(a_new_event_owes_nothing_for_the_one_it_replaces),
        cmocka_unit_test(tasks_that_end_while_counting_is_stopped_are_forgotten),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
