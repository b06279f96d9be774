/* The doctor must notice a source that miscounts. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "doctor/calibration.h"
#include "doctor/hardware.h"

static const struct calibration right = {
    .faults = {CALIBRATION_FAULTS + 20, QUALITY_EXACT},
    .switches = {121, QUALITY_EXACT},
    .cpu_ns = {CALIBRATION_CPU_NS + NS_PER_MS, QUALITY_EXACT},
    .own_switches = 120,
    .own_cpu_ns = CALIBRATION_CPU_NS,
    .lifetime = {CALIBRATION_FAULTS + 40, 122, CALIBRATION_CPU_NS + NS_PER_MS},
};

static void any_count_that_is_off_is_wrong(void **state)
{
    (void)state;
    assert_true(calibration_is_right(&right));
    struct calibration got = right;
    struct cell *cells[] = {&got.faults, &got.switches, &got.cpu_ns};
    for (size_t i = 0; i < ARRAY_COUNT(cells); i++) {
        for (uint64_t percent = 0; percent <= 200; percent += 40) {
            got = right;
            cells[i]->value = cells[i]->value * percent / 100;
            assert_false(calibration_is_right(&got));
        }
    }
}

static void a_slow_start_and_exit_are_not_a_miscount(void **state)
{
    (void)state;
    struct calibration got = right;
    got.switches.value = 150;
    got.cpu_ns.value = 80 * NS_PER_MS;
    assert_false(calibration_is_right(&got));
    got.lifetime.switches = 151;
    got.lifetime.cpu_ns = 81 * NS_PER_MS;
    assert_true(calibration_is_right(&got));
}

static void an_estimate_may_be_near_but_not_far(void **state)
{
    (void)state;
    struct calibration got = right;
    got.cpu_ns.value = 65 * NS_PER_MS;
    assert_false(calibration_is_right(&got));
    got.cpu_ns.quality = QUALITY_ESTIMATED;
    assert_true(calibration_is_right(&got));
    got.cpu_ns.value = 100 * NS_PER_MS;
    assert_false(calibration_is_right(&got));
}

static void a_missing_count_is_not_wrong_unless_all_are(void **state)
{
    (void)state;
    struct calibration got = right;
    got.switches = (struct cell){0, QUALITY_DENIED};
    assert_true(calibration_is_right(&got));
    got.faults = got.cpu_ns = got.switches;
    assert_false(calibration_is_right(&got));
}

static void a_loop_that_is_miscounted_or_misattributed_is_wrong(void **state)
{
    const uint64_t n = LOOP_INSTRUCTIONS;
    const struct loop_counts good = {{3 * n + 900, 0}, {n + 500, 0}, {3 * n + 900, 0}, {n, 0}};
    (void)state;
    assert_true(hardware_loop_is_right(&good));
    struct loop_counts got;
    struct cell *cells[] = {&got.total, &got.parent, &got.rows};
    for (size_t i = 0; i < ARRAY_COUNT(cells); i++) {
        got = good;
        cells[i]->value -= cells[i]->value / 50;
        assert_false(hardware_loop_is_right(&got));
        *cells[i] = (struct cell){0, QUALITY_NOT_COUNTED};
        assert_false(hardware_loop_is_right(&got));
    }
    got = good;
    got.cycles.value = 0;
    assert_false(hardware_loop_is_right(&got));
}

static void shares_that_miss_their_slots_are_wrong(void **state)
{
    struct loop_shares got = {
        {{.number = 30}, {.number = 1}, {.number = 40}, {.number = 29}}, 4, {.number = 102.6}};
    (void)state;
    assert_true(hardware_shares_are_right(&got));
    got.of_slots.number = 80;
    assert_false(hardware_shares_are_right(&got));
    got.of_slots = value_none("no such event");
    assert_true(hardware_shares_are_right(&got));
    got.shares[3] = value_none("invalid");
    assert_false(hardware_shares_are_right(&got));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_count_that_is_off_is_wrong),
        cmocka_unit_test(a_slow_start_and_exit_are_not_a_miscount),
        cmocka_unit_test(an_estimate_may_be_near_but_not_far),
        cmocka_unit_test(a_missing_count_is_not_wrong_unless_all_are),
        cmocka_unit_test(a_loop_that_is_miscounted_or_misattributed_is_wrong),
        cmocka_unit_test(shares_that_miss_their_slots_are_wrong),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
