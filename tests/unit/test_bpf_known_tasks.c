/* From the BPF program's running totals to what a task did, and which way of reading is chosen. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/hash.h"
#include "collect/bpf/costs.h"
#include "collect/bpf/known_tasks.h"

#define MS NS_PER_MS
#define LEAD_NS (-5 * MS) /* the scheduler's clock is behind, modulo 2^64 */

static struct totals sleeper(enum report_kind kind, uint64_t time_ms, uint64_t cpu_ms)
{
    return (struct totals){.report = {kind, sizeof(struct totals), 0xa000, time_ms * MS},
                           .born_ns = 10 * MS,
                           .pid = 7,
                           .tid = 7,
                           .state = STATE_INTERRUPTIBLE,
                           .cpu_ns = cpu_ms * MS};
}

static struct known_tasks watching_since(uint64_t ms)
{
    return (struct known_tasks){.new_since_ns = ms * MS, .scheduler_lead_ns = LEAD_NS};
}

static struct change take(struct known_tasks *tasks, struct totals totals)
{
    struct change change;
    struct known_task *known = known_tasks_match(tasks, &totals);
    return known && known_tasks_advance(tasks, known, &totals, &change) ? change
                                                                        : (struct change){0};
}

static uint64_t ms_of(struct change change, enum usage_kind kind)
{
    return change.usage.of[kind].value / MS;
}

static void an_old_task_counts_from_its_first_walk_and_a_new_one_from_its_birth(void **state)
{
    (void)state;
    struct known_tasks tasks = watching_since(100);
    assert_int_equal(ms_of(take(&tasks, sleeper(REPORT_EXIT, 150, 40)), USAGE_CPU_NS), 0);
    assert_int_equal(tasks.index.by_address.count, 0);
    assert_int_equal(ms_of(take(&tasks, sleeper(REPORT_WALKED, 200, 50)), USAGE_CPU_NS), 0);
    assert_int_equal(ms_of(take(&tasks, sleeper(REPORT_FETCHED, 300, 58)), USAGE_CPU_NS), 8);

    struct totals heir = sleeper(REPORT_FETCHED, 400, 3); /* at the same address */
    heir.born_ns = 350 * MS;
    assert_int_equal(ms_of(take(&tasks, heir), USAGE_CPU_NS), 0);
    heir.report.kind = REPORT_EXIT;
    assert_int_equal(ms_of(take(&tasks, heir), USAGE_CPU_NS), 3);
    assert_int_equal(tasks.index.closed.count, 1);
    task_index_free(&tasks.index);
}

static void a_thread_that_takes_over_its_leaders_id_keeps_its_totals(void **state)
{
    (void)state;
    struct known_tasks tasks = watching_since(0);
    struct totals thread = sleeper(REPORT_WALKED, 100, 20);
    thread.tid = 8;
    thread.born_ns = 50 * MS;
    assert_int_equal(ms_of(take(&tasks, thread), USAGE_CPU_NS), 20);
    assert_int_equal(ms_of(take(&tasks, sleeper(REPORT_WALKED, 200, 25)), USAGE_CPU_NS), 5);
    task_index_free(&tasks.index);
}

/* While a hook is being replaced it runs twice, and the second run finds no ledger. */
static void a_task_that_is_reported_as_freed_twice_counts_once(void **state)
{
    (void)state;
    struct known_tasks tasks = watching_since(0);
    struct totals freed = sleeper(REPORT_FREED, 100, 20);
    assert_int_equal(ms_of(take(&tasks, freed), USAGE_CPU_NS), 20);
    task_index_close(&tasks.index, task_index_find(&tasks.index, freed.report.task));
    freed.flags |= TOTALS_UNCOUNTED;
    assert_int_equal(ms_of(take(&tasks, freed), USAGE_CPU_NS), 0);
    task_index_free(&tasks.index);
}

static bool any(const struct known_task *known, const void *unused)
{
    (void)known, (void)unused;
    return true;
}

static uint64_t tids_of(struct task_index *table, uint32_t pid, bool one)
{
    uint64_t tids = 0;
    known_list threads = {0};
    task_index_list_threads(table, pid, &(struct task_filter){any, NULL, SIZE_MAX, one}, &threads);
    VEC_FOREACH (known, &threads)
        tids |= UINT64_C(1) << (*known)->last.tid;
    vec_free(&threads);
    return tids;
}

static void
a_process_leads_to_its_threads_in_whatever_order_they_come_go_and_are_packed(void **state)
{
    (void)state;
    for (uint32_t order = 0; order < 3 * 3 * 8; order++) {
        uint32_t first_in = order % 3, first_out = order / 3 % 3, packed = order / 9;
        struct task_index table = {0};
        for (uint32_t i = first_in; i < first_in + 3; i++) {
            struct totals totals = sleeper(REPORT_WALKED, 100, 20);
            totals.tid += i % 3;
            totals.report.task += i % 3;
            task_index_add(&table, &totals);
        }
        assert_int_equal(tids_of(&table, 7, true), 1 << 7);
        uint64_t left = 07 << 7;
        for (uint32_t i = first_out; i < first_out + 3; i++) {
            for (uint32_t each = 0; each < 3; each++)
                if ((packed & left >> 7) >> each & 1)
                    task_index_pack(&table, task_index_find(&table, 0xa000 + each),
                                    &(struct totals){0});
            task_index_close(&table, task_index_find(&table, 0xa000 + i % 3));
            left &= ~(UINT64_C(1) << (7 + i % 3));
            assert_int_equal(tids_of(&table, 7, false), left);
        }
        assert_int_equal(table.by_pid.count, 0);
        task_index_free(&table);
    }
}

static void a_packed_task_comes_back_with_every_byte(void **state)
{
    (void)state;
    for (uint64_t seed = 0; seed < 200; seed++) {
        struct totals totals = sleeper(REPORT_WALKED, 100, 20);
        struct task_index table = {0};
        struct known_task *known = task_index_add(&table, &totals), before;
        uint8_t *bytes = (uint8_t *)&known->last;
        for (size_t i = 0; i < sizeof known->last; i++) /* from all zeroes to none */
            bytes[i] = hash_mix(seed, i) % 199 < seed ? (uint8_t)hash_mix(i, seed) | 1 : 0;
        known->last.report.task = totals.report.task;
        known->lateness_ns = -(int64_t)seed;
        known->in_scope = seed & 1;
        memcpy(&before, known, sizeof before);
        task_index_pack(&table, known, &totals);
        assert_memory_equal(task_index_find(&table, totals.report.task), &before, sizeof before);
        task_index_pack(&table, task_index_find(&table, totals.report.task), &totals);
        task_index_free(&table);
    }
}

static void a_walk_leaves_an_task_packed_only_if_it_has_no_news(void **state)
{
    (void)state;
    struct known_tasks tasks = watching_since(100);
    struct totals totals = sleeper(REPORT_WALKED, 200, 50);
    task_index_pack(&tasks.index, known_tasks_match(&tasks, &totals), &totals);
    totals.report.time_ns = 300 * MS;
    for (size_t i = sizeof totals.report; i < sizeof totals; i++) {
        struct totals changed = totals;
        ((uint8_t *)&changed)[i] ^= 1;
        bool is_news =
            i < offsetof(struct totals, billed_until_ns) ||
            (i >= offsetof(struct totals, switches) && i < offsetof(struct totals, read_bytes));
        assert_int_equal(task_index_renew_packed(&tasks.index, &changed, 8, 1), !is_news);
    }
    assert_true(task_index_renew_packed(&tasks.index, &totals, 9, -5));

    const struct known_task *known = task_index_find(&tasks.index, totals.report.task);
    assert_true(known->round == 9 && known->lateness_ns == -5);
    assert_int_equal(known->last.report.time_ns, 300 * MS);
    assert_false(task_index_renew_packed(&tasks.index, &totals, 10, 0));
    assert_int_equal(ms_of(take(&tasks, sleeper(REPORT_WALKED, 400, 58)), USAGE_CPU_NS), 8);
    task_index_free(&tasks.index);
}

static void time_that_the_kernel_has_yet_to_add_counts_once(void **state)
{
    (void)state;
    struct known_tasks tasks = watching_since(0);
    struct totals running = sleeper(REPORT_WALKED, 105, 20);
    running.state = 0;
    running.flags = TOTALS_ON_CPU;
    running.billed_until_ns = 97 * MS;
    assert_int_equal(ms_of(take(&tasks, running), USAGE_CPU_NS), 23);

    struct totals starved = sleeper(REPORT_WALKED, 1105, 24);
    starved.state = 0;
    starved.queued_since_ns = 101 * MS;
    struct change change = take(&tasks, starved);
    assert_int_equal(ms_of(change, USAGE_CPU_NS), 1);
    assert_int_equal(ms_of(change, USAGE_RUNQ_NS), 999);
    starved.report.time_ns += 1000 * MS;
    assert_int_equal(ms_of(take(&tasks, starved), USAGE_RUNQ_NS), 1000);

    struct totals served = sleeper(REPORT_WALKED, 3105, 30);
    served.runq_ns = 2100 * MS;
    assert_int_equal(ms_of(take(&tasks, served), USAGE_RUNQ_NS), 101);
    task_index_free(&tasks.index);
}

static void a_migration_without_a_report_is_noticed(void **state)
{
    (void)state;
    struct known_tasks tasks = watching_since(0);
    struct totals totals = sleeper(REPORT_MIGRATION, 100, 1);
    assert_false(take(&tasks, totals).strayed);
    totals = sleeper(REPORT_WALKED, 200, 2);
    totals.migrations = 1;
    assert_false(take(&tasks, totals).strayed);
    totals = sleeper(REPORT_WALKED, 300, 3);
    totals.migrations = 2;
    assert_true(take(&tasks, totals).strayed);
    task_index_free(&tasks.index);
}

static void a_report_that_is_late_or_lacks_its_counts_takes_nothing_back(void **state)
{
    (void)state;
    struct known_tasks tasks = watching_since(0);
    struct totals totals = sleeper(REPORT_WALKED, 100, 5);
    totals.faults[FAULTS_ALL] = 30;
    assert_int_equal(take(&tasks, totals).usage.of[USAGE_FAULTS].value, 30);
    assert_int_equal(ms_of(take(&tasks, sleeper(REPORT_MIGRATION, 90, 4)), USAGE_CPU_NS), 0);
    assert_int_equal(take(&tasks, sleeper(REPORT_FETCHED, 200, 6)).usage.of[USAGE_FAULTS].value, 0);
    totals.report.time_ns = 300 * MS;
    totals.cpu_ns = 7 * MS;
    totals.faults[FAULTS_ALL] = 42;
    assert_int_equal(take(&tasks, totals).usage.of[USAGE_FAULTS].value, 12);
    task_index_free(&tasks.index);
}

static void a_report_that_lacks_its_counts_says_so(void **state)
{
    (void)state;
    struct known_tasks tasks = watching_since(0);
    assert_false(take(&tasks, sleeper(REPORT_WALKED, 100, 1)).lacks_counts);
    struct totals uncounted = sleeper(REPORT_WALKED, 200, 2);
    uncounted.flags = TOTALS_UNCOUNTED;
    assert_true(take(&tasks, uncounted).lacks_counts);
    task_index_free(&tasks.index);
}

static void a_sleep_that_the_kernel_takes_for_a_wait_is_not_passed_on(void **state)
{
    (void)state;
    struct known_tasks tasks = watching_since(0);
    struct totals moved = sleeper(REPORT_WALKED, 1005, 4);
    moved.queued_since_ns = 100 * MS;
    assert_int_equal(ms_of(take(&tasks, moved), USAGE_RUNQ_NS), 0);

    struct totals woken = sleeper(REPORT_WALKED, 3005, 4); /* 7 ms ago, and the hook saw it */
    woken.state = 0;
    woken.queued_since_ns = 100 * MS;
    woken.runq_ns = -2893 * MS;
    struct cell checked = take(&tasks, woken).usage.of[USAGE_RUNQ_NS];
    assert_true(checked.value == 7 * MS && checked.quality == QUALITY_EXACT);

    struct totals unchecked = sleeper(REPORT_WALKED, 7005, 9);
    unchecked.runq_ns = 3000 * MS;
    unchecked.unchecked_sleeps = 1;
    struct cell guessed = take(&tasks, unchecked).usage.of[USAGE_RUNQ_NS];
    assert_true(guessed.value == 0 && guessed.quality == QUALITY_NOT_COUNTED);

    unchecked.report.time_ns += NS_PER_S;
    unchecked.cpu_ns += MS;
    unchecked.runq_ns += 40 * MS;
    checked = take(&tasks, unchecked).usage.of[USAGE_RUNQ_NS];
    assert_true(checked.value == 40 * MS && checked.quality == QUALITY_EXACT);
    task_index_free(&tasks.index);
}

static void a_multiplexed_counter_is_scaled_unless_it_hardly_ran(void **state)
{
    (void)state;
    struct cell whole = counter_change_cell((struct counter_value){500, 1000, 1000});
    struct cell half = counter_change_cell((struct counter_value){500, 2000, 1000});
    assert_true(whole.value == 500 && whole.quality == QUALITY_EXACT);
    assert_true(half.value == 1000 && half.quality == QUALITY_SCALED);
    assert_int_equal(counter_change_cell((struct counter_value){5, 2000, 10}).quality,
                     QUALITY_NOT_COUNTED);
}

static void flags_are_for_a_large_quiet_machine(void **state)
{
    (void)state;
    struct workload quiet = {10000, 60, 5000};
    struct workload small = {100, 10, 100};
    struct workload all_awake = {5000, 5000, 10000};
    struct workload storm = {10000, 60, 300000};
    for (int flagging = 0; flagging < 2; flagging++) {
        assert_true(flags_are_cheaper(&quiet, flagging));
        assert_false(flags_are_cheaper(&small, flagging));
        assert_false(flags_are_cheaper(&all_awake, flagging));
        assert_false(flags_are_cheaper(&storm, flagging));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_old_task_counts_from_its_first_walk_and_a_new_one_from_its_birth),
        cmocka_unit_test(a_thread_that_takes_over_its_leaders_id_keeps_its_totals),
        cmocka_unit_test(
            a_process_leads_to_its_threads_in_whatever_order_they_come_go_and_are_packed),
        cmocka_unit_test(a_task_that_is_reported_as_freed_twice_counts_once),
        cmocka_unit_test(a_packed_task_comes_back_with_every_byte),
        cmocka_unit_test(a_walk_leaves_an_task_packed_only_if_it_has_no_news),
        cmocka_unit_test(time_that_the_kernel_has_yet_to_add_counts_once),
        cmocka_unit_test(a_migration_without_a_report_is_noticed),
        cmocka_unit_test(a_report_that_is_late_or_lacks_its_counts_takes_nothing_back),
        cmocka_unit_test(a_report_that_lacks_its_counts_says_so),
        cmocka_unit_test(a_sleep_that_the_kernel_takes_for_a_wait_is_not_passed_on),
        cmocka_unit_test(a_multiplexed_counter_is_scaled_unless_it_hardly_ran),
        cmocka_unit_test(flags_are_for_a_large_quiet_machine),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
