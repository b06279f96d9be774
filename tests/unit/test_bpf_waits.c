/* From the hooks' tallies to the waits and the system calls of an interval. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <sys/syscall.h>

#include "collect/bpf/call_names.h"
#include "collect/bpf/timing.h"
#include "model/breakdown.h"

#define MS NS_PER_MS
#define IN_FUTEX (KEY_SLEEP | SYS_futex)
#define IN_POLL (KEY_SLEEP | SYS_ppoll)

struct task_under_test {
    struct task_timing *timing;
    struct frame *frame;
    struct row *row;
    enum throttle_clock throttle_clock;
    uint64_t slack_ms;
};

/* Ends an interval of a second. `detail` is NULL for a task that has not moved. */
static void end_second(struct task_under_test *task, struct progress progress,
                       struct detail *detail, uint64_t cpu_ms, uint64_t runq_ms)
{
    if (task->frame)
        frame_release(task->frame);
    task->frame = frame_create_with_fields(NULL, 0, FIELDS_WAITS | FIELDS_SYSCALLS);
    task->row = &frame_add_task(task->frame, &(struct task_info){.id = 1, .pid = 1, .tid = 1})->row;
    progress.report.kind = REPORT_PROGRESS;
    task_timing_take(&task->timing, &progress.report);
    if (detail) {
        detail->report.kind = REPORT_DETAIL;
        task_timing_take(&task->timing, &detail->report);
    }
    task_timing_count_usage(&task->timing, cpu_ms * MS, runq_ms * MS);
    task_timing_add_waits(task->timing, NS_PER_S,
                          (struct timing_trust){.throttle_clock = task->throttle_clock,
                                                .slack_ns = task->slack_ms * MS},
                          task->frame, task->row);
    task_timing_add_calls(task->timing, QUALITY_EXACT, task->frame, task->row);
    task_timing_roll(task->timing);
}

static void finish(struct task_under_test *task)
{
    frame_release(task->frame);
    task_timing_destroy(task->timing);
}

static uint64_t ms_in(const struct task_under_test *task, enum field_id state)
{
    return row_get(task->frame, task->row, state).value / MS;
}

static const uint64_t *entry(const struct task_under_test *task, enum field_id id, const char *key)
{
    const struct breakdown_entry *found = breakdown_find(row_breakdown(task->row, id), key);
    assert_non_null(found);
    return found->values;
}

static void a_long_sleep_counts_in_each_interval_that_it_spans(void **state)
{
    (void)state;
    struct task_under_test task = {0};
    for (uint64_t second = 1; second <= 2; second++) {
        end_second(&task, (struct progress){.sleep_key = IN_FUTEX, .sleep_ns = second * NS_PER_S},
                   NULL, 0, 0);
        assert_int_equal(ms_in(&task, FIELD_WAIT_LOCK), 1000);
    }
    struct detail woken = {.tallies = {{.key = IN_FUTEX, .ns = 2300 * MS}}};
    end_second(&task, (struct progress){.sleep_key = IN_POLL, .sleep_ns = 550 * MS}, &woken, 100,
               50);
    assert_int_equal(ms_in(&task, FIELD_WAIT_LOCK), 300);
    assert_int_equal(ms_in(&task, FIELD_WAIT_INPUT), 550);
    assert_int_equal(ms_in(&task, FIELD_WAIT_RUNNING), 100);
    assert_int_equal(ms_in(&task, FIELD_WAIT_QUEUED), 50);
    assert_int_equal(entry(&task, FIELD_ASLEEP_IN, "futex")[0], 300 * MS);
    finish(&task);
}

static void the_states_add_up_whatever_the_tallies_say(void **state)
{
    (void)state;
    static const struct {
        uint64_t futex_ms, poll_ms, lock_ms, input_ms, other_ms, slack_ms;
    } cases[] = {{697, 200, 700, 200, 0, 0}, {650, 200, 700, 200, 0, 60},
                 {720, 200, 700, 200, 0, 0}, {500, 200, 500, 200, 200, 0},
                 {5000, 4000, 0, 900, 0, 0}, {0, 0, 0, 0, 900, 0}};
    for (size_t i = 0; i < ARRAY_COUNT(cases); i++) {
        struct task_under_test task = {.slack_ms = cases[i].slack_ms};
        struct detail detail = {.tallies = {{.key = IN_FUTEX, .ns = cases[i].futex_ms * MS},
                                            {.key = IN_POLL, .ns = cases[i].poll_ms * MS}}};
        end_second(&task, (struct progress){0}, &detail, 100, 0);
        assert_int_equal(ms_in(&task, FIELD_WAIT_LOCK), cases[i].lock_ms);
        assert_int_equal(ms_in(&task, FIELD_WAIT_INPUT), cases[i].input_ms);
        assert_int_equal(ms_in(&task, FIELD_WAIT_OTHER), cases[i].other_ms);
        finish(&task);
    }
}

static void throttling_is_a_part_of_the_wait_for_a_cpu_where_the_kernel_can_tell(void **state)
{
    (void)state;
    static const enum quality qualities[] = {[THROTTLE_CLOCK_NONE] = QUALITY_UNSUPPORTED,
                                             [THROTTLE_CLOCK_OF_QUEUE] = QUALITY_ESTIMATED,
                                             [THROTTLE_CLOCK_EXACT] = QUALITY_EXACT};
    for (enum throttle_clock clock = 0; clock < ARRAY_COUNT(qualities); clock++) {
        struct task_under_test task = {.throttle_clock = clock};
        end_second(&task, (struct progress){.throttled_ns = 60 * MS},
                   &(struct detail){.throttled_ns = 640 * MS}, 200, 800);
        assert_int_equal(row_get(task.frame, task.row, FIELD_WAIT_THROTTLED).quality,
                         qualities[clock]);
        assert_int_equal(ms_in(&task, FIELD_WAIT_THROTTLED), clock ? 700 : 0);
        assert_int_equal(ms_in(&task, FIELD_WAIT_QUEUED), clock ? 100 : 800);
        finish(&task);
    }
}

static void a_rival_is_blamed_once_for_a_wait_that_spans_intervals(void **state)
{
    (void)state;
    struct task_under_test task = {0};
    end_second(&task, (struct progress){.rival = {{"hog"}, 1000 * MS, 3}}, NULL, 0, 1000);
    assert_int_equal(entry(&task, FIELD_QUEUED_BEHIND, "3 hog")[0], 1000 * MS);
    struct detail served = {
        .rivals = {{{"hog"}, 1200 * MS, 3}, {{"0123456789abcdef"}, 300 * MS, 3}}};
    end_second(&task, (struct progress){0}, &served, 500, 500);
    assert_int_equal(entry(&task, FIELD_QUEUED_BEHIND, "3 hog")[0], 200 * MS);
    assert_int_equal(entry(&task, FIELD_QUEUED_BEHIND, "3 0123456789abcdef")[0], 300 * MS);
    finish(&task);
}

static void calls_are_differences_even_where_errors_wrap(void **state)
{
    (void)state;
    struct task_under_test task = {0};
    uint32_t key = KEY_CALL | SYS_close;
    end_second(&task, (struct progress){.call_key = key, .call_ns = 400 * MS},
               &(struct detail){.tallies = {{key, UINT32_MAX, 5000000000, 0}}}, 0, 0);
    end_second(&task, (struct progress){0},
               &(struct detail){.tallies = {{key, 2, 5000000007, 450 * MS}}}, 0, 0);
    assert_memory_equal(entry(&task, FIELD_SYSCALLS, "close"), ((uint64_t[]){7, 3, 50 * MS}),
                        3 * sizeof(uint64_t));
    finish(&task);
}

static void a_sleep_means_what_its_call_and_its_kind_say(void **state)
{
    (void)state;
    static const struct {
        uint32_t key;
        enum field_id state;
    } cases[] = {
        {SYS_read, FIELD_WAIT_INPUT},
        {SYS_read | KEY_IOWAIT, FIELD_WAIT_DISK},
        {SYS_read | KEY_UNINTERRUPTIBLE, FIELD_WAIT_OTHER},
        {SYS_readlinkat, FIELD_WAIT_OTHER},
        {SYS_fdatasync | KEY_UNINTERRUPTIBLE, FIELD_WAIT_DISK},
        {SYS_clone | KEY_UNINTERRUPTIBLE, FIELD_WAIT_CHILD},
        {SYS_waitid, FIELD_WAIT_CHILD},
        {SYS_flock, FIELD_WAIT_LOCK},
        {SYS_epoll_pwait, FIELD_WAIT_INPUT},
        {SYS_clock_nanosleep, FIELD_WAIT_TIMER},
        {KEY_NO_CALL | KEY_STOPPED, FIELD_WAIT_STOPPED},
        {KEY_NO_CALL | KEY_IOWAIT, FIELD_WAIT_DISK},
        {KEY_NO_CALL, FIELD_WAIT_OTHER},
        {2000, FIELD_WAIT_OTHER},
    };
    for (size_t i = 0; i < ARRAY_COUNT(cases); i++)
        assert_int_equal(sleep_state(KEY_SLEEP | cases[i].key), cases[i].state);
    char spare[CALL_NAME_SIZE];
    assert_string_equal(call_name(KEY_CALL | 2000, spare), "syscall_2000");
    assert_string_equal(call_name(KEY_SLEEP | KEY_NO_CALL, spare), "");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_long_sleep_counts_in_each_interval_that_it_spans),
        cmocka_unit_test(the_states_add_up_whatever_the_tallies_say),
        cmocka_unit_test(throttling_is_a_part_of_the_wait_for_a_cpu_where_the_kernel_can_tell),
        cmocka_unit_test(a_rival_is_blamed_once_for_a_wait_that_spans_intervals),
        cmocka_unit_test(calls_are_differences_even_where_errors_wrap),
        cmocka_unit_test(a_sleep_means_what_its_call_and_its_kind_say),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
