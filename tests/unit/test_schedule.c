/* When ticks fall, with a made-up clock. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "app/schedule.h"

#define MS(count) ((count)*NS_PER_MS)

static void lateness_does_not_add_up(void **state)
{
    (void)state;
    struct schedule schedule = {.interval_ns = MS(100)};
    schedule_realign(&schedule, MS(7));
    for (uint64_t tick = 1; tick <= 1000; tick++) {
        uint64_t due_ns = schedule_deadline_ns(&schedule);
        assert_int_equal(due_ns, MS(7 + 100 * tick));
        assert_int_equal(schedule_advance(&schedule, due_ns - 1), SCHEDULE_NOTHING);
        assert_int_equal(schedule_advance(&schedule, due_ns + MS(tick % 40)), SCHEDULE_TICK);
    }
}

static void missed_ticks_become_one(void **state)
{
    (void)state;
    struct schedule schedule = {.interval_ns = MS(100)};
    schedule_realign(&schedule, 0);
    assert_int_equal(schedule_advance(&schedule, MS(5010)), SCHEDULE_TICK);
    assert_int_equal(schedule_advance(&schedule, MS(5011)), SCHEDULE_NOTHING);
    assert_int_equal(schedule_deadline_ns(&schedule), MS(5100));
    assert_int_equal(schedule_advance(&schedule, MS(7099)), SCHEDULE_TICK);
    assert_int_equal(schedule_deadline_ns(&schedule), MS(7200));
}

static void a_duration_of_whole_intervals_has_no_sliver(void **state)
{
    (void)state;
    struct schedule schedule = {.interval_ns = MS(100), .duration_ns = MS(200)};
    schedule_realign(&schedule, 0);
    schedule_set_measured(&schedule, 0, 0);
    assert_int_equal(schedule_advance(&schedule, MS(100)), SCHEDULE_TICK);
    assert_int_equal(schedule_advance(&schedule, MS(200)), SCHEDULE_END);
}

static void stopped_time_is_not_part_of_a_duration(void **state)
{
    (void)state;
    struct schedule schedule = {.interval_ns = MS(1000), .duration_ns = MS(250)};
    schedule_realign(&schedule, MS(9000));
    schedule_set_measured(&schedule, MS(100), MS(9000));
    assert_int_equal(schedule_deadline_ns(&schedule), MS(9150));
}

static void only_the_first_interval_on_screen_is_quick(void **state)
{
    (void)state;
    struct schedule schedule = {.interval_ns = MS(1000), .quick_start = true};
    schedule_realign(&schedule, 0);
    assert_int_equal(schedule_advance(&schedule, MS(100)), SCHEDULE_TICK);
    assert_int_equal(schedule_deadline_ns(&schedule), MS(1100));
    schedule.interval_ns = MS(20);
    schedule_realign(&schedule, MS(500));
    assert_int_equal(schedule_deadline_ns(&schedule), MS(520));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(lateness_does_not_add_up),
        cmocka_unit_test(missed_ticks_become_one),
        cmocka_unit_test(a_duration_of_whole_intervals_has_no_sliver),
        cmocka_unit_test(stopped_time_is_not_part_of_a_duration),
        cmocka_unit_test(only_the_first_interval_on_screen_is_quick),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
