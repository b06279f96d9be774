/* The doctor must notice a source that miscounts. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "doctor/calibration.h"

static const struct calibration right = {
    .faults = {CALIBRATION_FAULTS + 20, QUALITY_EXACT},
    .switches = {121, QUALITY_EXACT},
    .cpu_ns = {CALIBRATION_CPU_NS + NS_PER_MS, QUALITY_EXACT},
    .own_switches = 120,
    .own_cpu_ns = CALIBRATION_CPU_NS,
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

static void a_missing_count_is_not_wrong_unless_all_are(void **state)
{
    (void)state;
    struct calibration got = right;
    got.switches = (struct cell){0, QUALITY_DENIED};
    assert_true(calibration_is_right(&got));
    got.faults = got.cpu_ns = got.switches;
    assert_false(calibration_is_right(&got));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_count_that_is_off_is_wrong),
        cmocka_unit_test(a_missing_count_is_not_wrong_unless_all_are),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
