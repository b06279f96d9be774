/* The collector on models of real processors, each with the NMI watchdog. */
#include <math.h>
#include <string.h>
#include <sys/resource.h>

#include "event/catalog.h"
#include "os/ring.h"
#include "table/formula.h"
#include "tests/support/machines.h"
#include "tests/support/watch.h"

#define MS NS_PER_MS
#define DEFAULTS "{cycles,instructions},cache-misses,branch-misses"
#define MANY DEFAULTS ",cache-references,branches,r11a,r11b,r11c,r11d,r11e,r11f"

static const enum processor_id six_machines[] = {SKYLAKE_SMT, ICE_LAKE,    ALDER_LAKE,
                                                 ZEN_4,       NEOVERSE_V2, GUEST};

static struct watch *watch_on(enum processor_id id, enum source_kind source)
{
    struct watch *watch = watch_create("0-3");
    kernel_use_processor(&watch->kernel, id);
    watch->config.source = source;
    if (source == SOURCE_TASK)
        watch_attach(watch, APP);
    return watch;
}

/* In each ms, event N of the list happens (N + 1) x `rate` times. */
static void work(struct watch *watch, int cpu, pid_t tid, uint64_t rate, uint64_t ms)
{
    kernel_switch(&watch->kernel, cpu, tid);
    for (; ms > 0; ms--) {
        for (size_t i = 0; i < watch->events.count; i++)
            VEC_FOREACH (part, &watch->events.items[i].parts)
                if (!cpulist_count(&part->cpus) || cpulist_has(&part->cpus, cpu))
                    kernel_count(&watch->kernel, cpu, part->attr.type,
                                 part->attr.type < PERF_TYPE_RAW ? (uint32_t)part->attr.config
                                                                 : part->attr.config,
                                 rate * (i + 1));
        kernel_advance(&watch->kernel, MS);
        collector_poll(watch->collector);
    }
    kernel_switch(&watch->kernel, cpu, 0);
}

static void assert_near(struct cell cell, uint64_t expected, enum quality worst)
{
    if (cell.quality > worst || fabs((double)cell.value / (double)expected - 1) > 0.01)
        fail_msg("%ju (%s) for %ju", (uintmax_t)cell.value, quality_word(cell.quality),
                 (uintmax_t)expected);
}

static void a_counter_stays_free_for_samplers_and_other_programs(void **state)
{
    static const char *const lists[] = {DEFAULTS, DEFAULTS ",branches", MANY};
    (void)state;
    for (size_t i = 0; i < ARRAY_COUNT(six_machines) * ARRAY_COUNT(lists); i++) {
        struct watch *watch = watch_on(six_machines[i / ARRAY_COUNT(lists)], SOURCE_CPU);
        watch_start(watch, lists[i % ARRAY_COUNT(lists)]);
        for (int turn = 0; turn < 4; turn++) {
            for (int cpu = 0; cpu < 4; cpu++)
                assert_true(kernel_free_counters(&watch->kernel, cpu) >= 1);
            kernel_advance(&watch->kernel, 30 * MS);
            collector_poll(watch->collector);
        }
        watch_destroy(watch);
    }
}

static void with_too_few_counters_every_event_has_task_rows(void **state)
{
    (void)state;
    for (size_t m = 0; m < ARRAY_COUNT(six_machines); m++) {
        struct watch *watch = watch_on(six_machines[m], SOURCE_CPU);
        watch_start(watch, MANY);
        for (int round = 0; round < 60; round++) {
            work(watch, round % 2 ? 0 : 3, APP, 1000, 3);
            work(watch, 3, OTHER, 100, 4);
        }
        const struct frame *frame = watch_cut(watch);
        size_t scaled = 0;
        for (size_t i = 0; i < frame->event_count; i++) {
            enum quality worst = i < 2 ? QUALITY_EXACT : QUALITY_SCALED;
            assert_near(watch_row(watch, APP)->counts[i], 180000 * (i + 1), worst);
            assert_near(watch_row(watch, OTHER)->counts[i], 24000 * (i + 1), worst);
            assert_in_range(frame->total.counts[i].value, 204000 * (i + 1) - 10, 265000 * (i + 1));
            scaled += frame->total.counts[i].quality == QUALITY_SCALED;
        }
        assert_true(scaled >= 2 && watch_has_note(watch, "take turns"));
        watch_destroy(watch);
    }
}

static void a_task_that_a_turn_never_saw_has_no_false_zero(void **state)
{
    struct watch *watch = watch_on(ZEN_4, SOURCE_CPU);
    (void)state;
    watch_start(watch, MANY);
    work(watch, 0, APP, 1000, 2);
    watch_cut(watch);
    assert_exact(watch_row(watch, APP)->counts[2], 6000);
    assert_cell(watch_row(watch, APP)->counts[11], 0, QUALITY_NOT_COUNTED);
    assert_false(watch->frame->total.counts[11].quality <= QUALITY_SCALED);
    watch_destroy(watch);
}

static void set_events(struct watch *watch, const char *events)
{
    watch_parse(watch, events);
    collector_set_events(watch->collector, &watch->events);
    watch_take(watch);
}

static void events_that_took_turns_become_exact_when_others_go(void **state)
{
    struct watch *watch = watch_on(ZEN_4, SOURCE_CPU);
    (void)state;
    watch_start(watch, "cache-misses,branch-misses");
    kernel_switch(&watch->kernel, 1, APP);
    kernel_count(&watch->kernel, 1, PERF_TYPE_HARDWARE, PERF_COUNT_HW_BRANCH_MISSES, 700);
    kernel_advance(&watch->kernel, 5 * MS);
    set_events(watch, MANY);
    assert_exact(watch_row(watch, APP)->counts[1], 700);
    kernel_switch(&watch->kernel, 1, 0);
    watch_cut(watch);
    work(watch, 0, APP, 1000, 150);
    set_events(watch, "branch-misses,r11f");
    assert_near(watch_row(watch, APP)->counts[11], 150000 * 12, QUALITY_SCALED);
    work(watch, 0, APP, 1000, 10);
    watch_cut(watch);
    assert_exact(watch_row(watch, APP)->counts[1], 20000);
    assert_false(watch_has_note(watch, "take turns"));
    watch_destroy(watch);
}

static void groups_that_share_an_event_both_count(void **state)
{
    (void)state;
    for (enum source_kind source = SOURCE_CPU; source <= SOURCE_TASK; source++) {
        struct watch *watch = watch_on(ZEN_4, source);
        watch_start(watch, "{r11a,r11b,r11c,r11d},{r11a,r11e,r11f,r120}");
        work(watch, 0, APP, 1000, 100);
        watch_cut(watch);
        for (size_t i = 0; i < 7; i++)
            assert_near(watch_row(watch, APP)->counts[i], 100000 * (i + 1), QUALITY_SCALED);
        watch_destroy(watch);
    }
}

/* x86 refuses it. Arm opens it if its leader is disabled, and would then fail the target's forks.
 */
static void a_group_one_too_large_has_no_values_and_is_not_inherited(void **state)
{
    (void)state;
    for (size_t run = 0; run < 4; run++) {
        struct watch *watch =
            watch_on(run / 2 ? NEOVERSE_V2 : ZEN_4, run % 2 ? SOURCE_TASK : SOURCE_CPU);
        watch_start(watch, "{r11a,r11b,r11c,r11d,r11e,r11f,r120},branches");
        work(watch, 0, APP, 1000, 100);
        const struct frame *frame = watch_cut(watch);
        for (size_t i = 0; i < 7; i++) {
            assert_false(quality_has_value(frame->total.counts[i].quality));
            assert_false(quality_has_value(watch_row(watch, APP)->counts[i].quality));
        }
        assert_exact(watch_row(watch, APP)->counts[7], 800000);
        assert_true(watch_has_note(watch, "group"));
        VEC_FOREACH (event, &watch->kernel.events)
            assert_false((*event)->attr.inherit && kernel_is_hardware(&(*event)->attr));
        watch_destroy(watch);
    }
}

static void an_event_that_gains_a_partner_is_opened_beside_it(void **state)
{
    struct watch *watch = watch_on(ZEN_4, SOURCE_TASK);
    (void)state;
    watch_start(watch, "r11a,{r11c,r11d,r11e,r11f}");
    set_events(watch, "{r11a,r11b},r11c");
    assert_ptr_not_equal(kernel_find_counter(&watch->kernel, -1, PERF_TYPE_RAW, 0x11b)->leader,
                         kernel_find_counter(&watch->kernel, -1, PERF_TYPE_RAW, 0x11c)->leader);
    assert_ptr_equal(kernel_find_counter(&watch->kernel, -1, PERF_TYPE_RAW, 0x11a)->leader,
                     kernel_find_counter(&watch->kernel, -1, PERF_TYPE_RAW, 0x11b)->leader);
    watch_destroy(watch);
}

static void an_event_returns_when_another_program_frees_the_counters(void **state)
{
    struct watch *watch = watch_on(ZEN_4, SOURCE_CPU);
    (void)state;
    watch->kernel.foreign_counters = 4;
    watch_start(watch, "{cycles,instructions},branches");
    work(watch, 0, APP, 1000, 10);
    watch_cut(watch);
    assert_cell(watch_row(watch, APP)->counts[0], 0, QUALITY_NOT_COUNTED);
    assert_cell(watch->frame->total.counts[0], 0, QUALITY_NOT_COUNTED);
    assert_exact(watch_row(watch, APP)->counts[2], 30000);
    assert_true(watch_has_note(watch, "another user holds"));
    watch->kernel.foreign_counters = 0;
    kernel_advance(&watch->kernel, NS_PER_S);
    watch_cut(watch);
    watch_cut(watch);
    work(watch, 0, APP, 1000, 10);
    watch_cut(watch);
    assert_exact(watch_row(watch, APP)->counts[0], 10000);
    assert_false(watch_has_note(watch, "another user holds"));
    watch_destroy(watch);
}

static void a_cpu_that_returns_with_fewer_free_counters_takes_turns(void **state)
{
    struct watch *watch = watch_on(ZEN_4, SOURCE_CPU);
    (void)state;
    watch_start(watch, DEFAULTS);
    watch->kernel.foreign_counters = 1;
    kernel_set_online(&watch->kernel, 1, false);
    kernel_set_online(&watch->kernel, 1, true);
    watch_cut(watch);
    watch_cut(watch);
    work(watch, 1, APP, 1000, 100);
    watch_cut(watch);
    assert_exact(watch_row(watch, APP)->counts[1], 200000);
    assert_near(watch_row(watch, APP)->counts[3], 400000, QUALITY_SCALED);
    assert_int_equal(kernel_free_counters(&watch->kernel, 1), 1);
    watch_destroy(watch);
}

static void top_down_counts_for_each_task(void **state)
{
    (void)state;
    for (size_t run = 0; run < 2 * (ARRAY_COUNT(six_machines) - 1); run++) {
        struct watch *watch = watch_on(six_machines[run / 2], run % 2 ? SOURCE_TASK : SOURCE_CPU);
        struct catalog *catalog = catalog_create(watch->config.os);
        struct topdown topdown;
        assert_true(catalog_topdown(catalog, &topdown, NULL));
        watch_start(watch, topdown.events);
        work(watch, 0, APP, 1000, 100);
        work(watch, 3, APP, 1000, 100);
        const struct frame *frame = watch_cut(watch);
        bool shares_slots = six_machines[run / 2] == SKYLAKE_SMT;
        for (size_t i = 0; i < frame->event_count; i++) {
            struct cell count = watch_row(watch, APP)->counts[i];
            assert_near(count, 200000 * (i + 1), shares_slots ? QUALITY_ESTIMATED : QUALITY_SCALED);
        }
        /* Every share is divided by the slots. */
        assert_int_equal(watch_row(watch, APP)->counts[0].quality == QUALITY_ESTIMATED,
                         shares_slots);
        assert_int_equal(watch_has_note(watch, "sibling"), shares_slots);
        catalog_destroy(catalog);
        watch_destroy(watch);
    }
}

static void an_event_that_one_kind_of_core_lacks_counts_on_the_other(void **state)
{
    static const char *const lists[] = {"{L1-dcache-loads,L1-dcache-load-misses}",
                                        "{L1-dcache-loads,iTLB-loads}"};
    (void)state;
    for (size_t run = 0; run < 4; run++) {
        enum source_kind source = run % 2 ? SOURCE_TASK : SOURCE_CPU;
        struct watch *watch = watch_on(ALDER_LAKE, source);
        watch_start(watch, lists[run / 2]);
        work(watch, 0, APP, 1000, 10);
        const struct frame *frame = watch_cut(watch);
        assert_exact(watch_row(watch, APP)->counts[1], 20000);
        assert_non_null(strstr(frame->events[1].why, "kind of core"));
        assert_true(source == SOURCE_TASK || frame->total.counts[1].quality == QUALITY_ESTIMATED);
        work(watch, 3, APP, 1000, 10);
        watch_cut(watch);
        assert_exact(watch_row(watch, APP)->counts[0], 10000);
        assert_cell(watch_row(watch, APP)->counts[1], 0, QUALITY_NOT_COUNTED);
        work(watch, 0, APP, 1000, 10);
        work(watch, 3, APP, 1000, 2);
        watch_cut(watch);
        assert_cell(watch_row(watch, APP)->counts[1], 20000, QUALITY_ESTIMATED);
        watch_destroy(watch);
    }
}

static void the_governor_knows_what_a_guests_reads_cost(void **state)
{
    (void)state;
    for (int guest = 0; guest < 2; guest++) {
        struct watch *watch = watch_on(guest ? GUEST : ICE_LAKE, SOURCE_CPU);
        watch_start(watch, DEFAULTS);
        for (int i = 0; i < 1500; i++) { /* 10,000 a second */
            kernel_switch(&watch->kernel, 0, i % 2 ? APP : OTHER);
            kernel_advance(&watch->kernel, 100 * NS_PER_US);
            if (i % 10 == 0)
                collector_poll(watch->collector);
        }
        watch_cut(watch);
        assert_int_equal(watch_has_note(watch, "--exact"), guest);
        watch_destroy(watch);
    }
}

static void counters_that_count_nothing_are_no_zero(void **state)
{
    static const char *const lists[] = {DEFAULTS, "branch-misses:u"};
    (void)state;
    for (size_t run = 0; run < 4; run++) {
        struct watch *watch = watch_on(GUEST, run % 2 ? SOURCE_TASK : SOURCE_CPU);
        watch->kernel.counters_silent = true;
        watch_start(watch, lists[run / 2]);
        work(watch, 0, APP, 1000, 30);
        const struct frame *frame = watch_cut(watch);
        assert_cell(frame->total.counts[frame->event_count - 1], 0, QUALITY_NOT_COUNTED);
        assert_cell(watch_row(watch, APP)->counts[0], 0, QUALITY_NOT_COUNTED);
        assert_true(watch_has_note(watch, "count nothing"));
        watch->kernel.counters_silent = false;
        work(watch, 0, APP, run / 2 ? 0 : 100000, 30);
        assert_int_equal(watch_cut(watch)->total.counts[0].quality, QUALITY_EXACT);
        assert_false(watch_has_note(watch, "count nothing"));
        watch_destroy(watch);
    }
}

static void a_thermal_margin_is_read_on_each_cpu_and_averaged(void **state)
{
    struct watch *watch = *state;
    const uint64_t margins[] = {40, 50, 60, UINT64_MAX /* the sensor has no reading */};
    machine_add_devices(&watch->kernel.tree);
    watch_start(watch, "msr/cpu_thermal_margin/");
    for (int cpu = 0; cpu < 4; cpu++)
        kernel_find_counter(&watch->kernel, cpu, MACHINE_MSR_TYPE, 7)->count = margins[cpu];
    watch_run(watch, 0, APP, 0, 10);
    const struct frame *frame = watch_cut(watch);
    assert_exact(frame->cpus.items[1].row.counts[0], 50);
    assert_false(quality_has_value(frame->cpus.items[3].row.counts[0].quality));
    assert_false(quality_has_value(watch_row(watch, APP)->counts[0].quality));
    assert_cell(frame->total.counts[0], 50, QUALITY_ESTIMATED);
}

static void rings_share_the_locked_memory_of_256_cpus(void **state)
{
    struct rlimit before, small = {64 << 10, 0};
    (void)state;
    getrlimit(RLIMIT_MEMLOCK, &before);
    small.rlim_max = before.rlim_max;
    assert_int_equal(setrlimit(RLIMIT_MEMLOCK, &small), 0);
    for (size_t page_kib = 4; page_kib <= 64; page_kib *= 16) {
        struct watch *watch = watch_create(page_kib == 4 ? "0-15" : "0-255");
        struct kernel *kernel = &watch->kernel;
        kernel->paranoid = 0;
        kernel->tree.os.page_size = page_kib << 10;
        kernel->lockable_bytes =
            cpulist_count(&kernel->online) * (512 + page_kib) * 1024 + small.rlim_cur;
        tree_write(&kernel->tree, "proc/sys/kernel/perf_event_mlock_kb", "%zu\n", 512 + page_kib);
        watch_sample(watch, "cpu-clock", MS);
        watch_start(watch, "page-faults");
        assert_non_null(collector_sampling(watch->collector));
        assert_int_equal(kernel->mapped_rings, 2 * cpulist_count(&kernel->online));
        VEC_FOREACH (event, &kernel->events)
            assert_true(!(*event)->ring.control || (*event)->ring.size >= 128 << 10);
        watch_cut(watch);
        assert_false(watch_has_note(watch, "rings were cut"));
        watch_destroy(watch);
    }
    setrlimit(RLIMIT_MEMLOCK, &before);
}

static void starting_waits_for_no_grace_period(void **state)
{
    (void)state;
    for (size_t m = 0; m < ARRAY_COUNT(six_machines); m++) {
        struct watch *watch = watch_on(six_machines[m], SOURCE_CPU);
        watch->kernel.version = 601;
        watch_start(watch, "page-faults," DEFAULTS);
        set_events(watch, MANY);
        assert_int_equal(watch->kernel.grace_periods, 0);
        watch_destroy(watch);
    }
}

static void idle_and_tickless_cpus_are_left_alone(void **state)
{
    struct watch *watch = watch_create("0-3");
    (void)state;
    tree_write(&watch->kernel.tree, "sys/devices/system/cpu/nohz_full", "3\n");
    watch_start(watch, "page-faults");
    kernel_switch(&watch->kernel, 3, APP);
    for (int second = 0; second < 5; second++) {
        kernel_fault(&watch->kernel, 3, 100);
        kernel_advance(&watch->kernel, 980 * MS);
        watch_cut(watch);
        assert_exact(watch_row(watch, APP)->counts[0], 100);
    }
    for (int cpu = 0; cpu < 4; cpu++)
        assert_in_range(watch->kernel.cpus[cpu].timer_interrupts, 1, 15);
    watch_destroy(watch);
}

static bool samples_by_frequency(const struct kernel *kernel)
{
    VEC_FOREACH (event, &kernel->events)
        if ((*event)->attr.freq)
            return true;
    return false;
}

/* While any event has `freq` set, the kernel keeps the tick on every CPU. */
static void a_profile_gives_tickless_cpus_no_tick_unless_asked_to(void **state)
{
    (void)state;
    for (int tickless = 0; tickless < 2; tickless++) {
        struct watch *watch = watch_on(ICE_LAKE, SOURCE_CPU);
        if (tickless)
            tree_write(&watch->kernel.tree, "sys/devices/system/cpu/nohz_full", "3\n");
        watch_sample(watch, "cycles", 0);
        watch->sampling.event = NULL;
        watch_start(watch, "page-faults");
        assert_string_equal(collector_sampling(watch->collector)->event, "cycles");
        assert_int_equal(samples_by_frequency(&watch->kernel), !tickless);
        watch_cut(watch);
        assert_false(watch_has_note(watch, "nohz_full"));

        assert_true(collector_set_density(watch->collector, SAMPLE_FREQUENCY, 99, NULL));
        assert_true(samples_by_frequency(&watch->kernel));
        watch_cut(watch);
        assert_int_equal(watch_has_note(watch, "nohz_full"), tickless);
        watch_destroy(watch);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_counter_stays_free_for_samplers_and_other_programs),
        cmocka_unit_test(with_too_few_counters_every_event_has_task_rows),
        cmocka_unit_test(a_task_that_a_turn_never_saw_has_no_false_zero),
        cmocka_unit_test(events_that_took_turns_become_exact_when_others_go),
        cmocka_unit_test(groups_that_share_an_event_both_count),
        cmocka_unit_test(a_group_one_too_large_has_no_values_and_is_not_inherited),
        cmocka_unit_test(an_event_that_gains_a_partner_is_opened_beside_it),
        cmocka_unit_test(an_event_returns_when_another_program_frees_the_counters),
        cmocka_unit_test(a_cpu_that_returns_with_fewer_free_counters_takes_turns),
        cmocka_unit_test(top_down_counts_for_each_task),
        cmocka_unit_test(an_event_that_one_kind_of_core_lacks_counts_on_the_other),
        cmocka_unit_test(the_governor_knows_what_a_guests_reads_cost),
        cmocka_unit_test(counters_that_count_nothing_are_no_zero),
        WATCH_TEST(a_thermal_margin_is_read_on_each_cpu_and_averaged),
        cmocka_unit_test(rings_share_the_locked_memory_of_256_cpus),
        cmocka_unit_test(starting_waits_for_no_grace_period),
        cmocka_unit_test(idle_and_tickless_cpus_are_left_alone),
        cmocka_unit_test(a_profile_gives_tickless_cpus_no_tick_unless_asked_to),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
