/* Rates and scaling, against published figures and at the edges. */
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#include "collect/usage.h"
#include "model/rate.h"
#include "tests/support/frames.h"

static void assert_figure(struct figure figure, double value, double tolerance,
                          enum quality quality)
{
    assert_int_equal(figure.quality, quality);
    if (!(fabs(figure.value - value) <= tolerance))
        fail_msg("%.9g is not %.9g", figure.value, value);
}

static struct figure ratio(const struct frame *frame, size_t dividend, size_t divisor)
{
    return figure_divide(rate_amount(frame, &frame->total, dividend),
                         rate_amount(frame, &frame->total, divisor));
}

static void published_figures_come_out(void **state)
{
    (void)state;
    struct frame *frame = frames_begin(1, "cycles,instructions,cs,branches,branch-misses");
    frames_task(frame, 7, "ls", 2461180, COUNTS(2320634, 1284442, 1, 171425, 17970));
    assert_figure(rate_per_cpu_second(frame, &frame->total, 0), 0.943e9, 0.0005e9, QUALITY_EXACT);
    assert_figure(ratio(frame, 1, 0), 0.55, 0.005, QUALITY_EXACT);
    assert_figure(rate_per_cpu_second(frame, &frame->total, 2), 406, 0.5, QUALITY_EXACT);
    assert_figure(rate_per_cpu_second(frame, &frame->total, 3), 69.652e6, 500, QUALITY_EXACT);
    assert_figure(ratio(frame, 4, 3), 0.1048, 0.00005, QUALITY_EXACT);

    const struct task_row *task =
        frames_task(frame, 8, "loop", 995680000, COUNTS(3705040713, 0, 0, 0, 0));
    assert_figure(rate_per_cpu_second(frame, &task->row, 0), 3.721e9, 0.0005e9, QUALITY_EXACT);
    assert_figure(rate_cpu_percent(frame, task->row.cpu_ns), 99.568, 1e-9, QUALITY_EXACT);
    frame_release(frame);
}

static void density_converts_both_ways(void **state)
{
    (void)state;
    assert_int_equal(rate_convert_density(100, 1.315e9), 13150000);
    assert_int_equal(rate_convert_density(13150000, 1.315e9), 100);
    assert_int_equal(rate_convert_density(997, 1e9), 1003009);
    assert_int_equal(rate_convert_density(1003009, 1e9), 997);
    assert_int_equal(rate_convert_density(1000, 3), 1);
    assert_int_equal(rate_convert_density(1000, NAN), 1);
    assert_int_equal(rate_convert_density(0, INFINITY), INT64_MAX);
}

static void rates_divide_by_the_time_that_passed(void **state)
{
    (void)state;
    struct frame *frame = frames_begin(1, "page-faults");
    frames_task(frame, 7, "faulter", 50 * NS_PER_MS, COUNTS(5000));
    frame->elapsed_ns = frame->events[0].measured_ns = 5 * NS_PER_S;
    assert_figure(rate_per_second(frame, &frame->total, 0), 1000, 0, QUALITY_EXACT);
    assert_figure(rate_per_cpu_second(frame, &frame->total, 0), 100000, 0, QUALITY_EXACT);

    frame->events[0].measured_ns = NS_PER_S;
    assert_figure(rate_per_second(frame, &frame->total, 0), 5000, 0, QUALITY_EXACT);
    assert_figure(rate_per_cpu_second(frame, &frame->total, 0), 500000, 1e-6, QUALITY_ESTIMATED);
    frame_release(frame);
}

static void a_multiplexed_count_is_scaled_and_marked(void **state)
{
    (void)state;
    struct frame *frame = frames_begin(1, "cycles");
    frame->events[0].enabled_ns = NS_PER_S;
    frame->events[0].running_ns = NS_PER_S / 4;
    frame->total.counts[0] = cell_scale(100, NS_PER_S, NS_PER_S / 4);
    assert_figure(rate_per_second(frame, &frame->total, 0), 400, 0, QUALITY_SCALED);
    assert_true(rate_coverage(&frame->events[0]) == 0.25);

    frame->total.counts[0] = cell_scale(0, NS_PER_S, 0);
    assert_figure(rate_per_second(frame, &frame->total, 0), 0, 0, QUALITY_NOT_COUNTED);
    assert_true(rate_coverage(&(struct frame_event){0}) == 1);
    frame_release(frame);
}

static void scaling_deltas_never_goes_back_or_wraps(void **state)
{
    (void)state;
    struct cell second = cell_scale(110 - 100, 20 - 10, 11 - 1);
    assert_int_equal(second.value, 10);
    assert_int_equal(second.quality, QUALITY_EXACT);
    assert_int_equal(cell_add(cell_scale(100, 10, 1), second).value, 1010);

    uint64_t huge = UINT64_C(1) << 63;
    assert_int_equal(cell_scale(huge, 3 * NS_PER_S, 2 * NS_PER_S).value, huge / 2 * 3);
    assert_int_equal(cell_scale(huge, 10, 1).value, UINT64_MAX);
    assert_int_equal(cell_add((struct cell){.value = huge}, (struct cell){.value = huge}).value,
                     UINT64_MAX);
}

static void a_sliver_of_a_turn_is_not_scaled_to_zero(void **state)
{
    (void)state;
    assert_int_equal(cell_scale_if_seen(0, NS_PER_MS, 30 * NS_PER_US).quality, QUALITY_NOT_COUNTED);
    assert_int_equal(cell_scale_if_seen(9, NS_PER_S, NS_PER_MS).quality, QUALITY_NOT_COUNTED);
    assert_int_equal(cell_scale_if_seen(9, NS_PER_MS, 30 * NS_PER_US).value, 300);
    assert_int_equal(cell_scale_if_seen(0, 4 * NS_PER_MS, NS_PER_MS).quality, QUALITY_SCALED);
    assert_int_equal(cell_scale_if_seen(0, NS_PER_US, NS_PER_US).quality, QUALITY_EXACT);
    assert_int_equal(cell_scale_if_seen(0, 0, 0).quality, QUALITY_EXACT);
}

static void scales_and_levels_apply(void **state)
{
    (void)state;
    struct frame *frame = frames_begin(1, "energy,memory");
    frame->elapsed_ns = frame->events[0].measured_ns = frame->events[1].measured_ns = 2 * NS_PER_S;
    frame->events[0].scale = 0x1p-32;
    frame->events[1].level = true;
    frames_task(frame, 7, "any", 1, COUNTS(UINT64_C(30) << 32, 512));
    assert_figure(rate_per_second(frame, &frame->total, 0), 15, 0, QUALITY_EXACT);
    assert_figure(rate_per_second(frame, &frame->total, 1), 512, 0, QUALITY_EXACT);
    assert_figure(rate_per_cpu_second(frame, &frame->total, 1), 512, 0, QUALITY_EXACT);
    frame_release(frame);
}

static void what_cannot_be_divided_has_no_value(void **state)
{
    (void)state;
    struct frame *frame = frames_begin(1, "page-faults");
    frames_task(frame, 7, "any", 0, COUNTS(UINT64_MAX));
    assert_figure(rate_per_cpu_second(frame, &frame->total, 0), 0, 0, QUALITY_NOT_COUNTED);
    frame->events[0].scale = 1e308;
    assert_figure(rate_per_second(frame, &frame->total, 0), 0, 0, QUALITY_NOT_COUNTED);
    assert_figure(rate_over((struct cell){.value = 5}, 0), 0, 0, QUALITY_NOT_COUNTED);
    assert_figure(rate_over((struct cell){0, QUALITY_DENIED}, NS_PER_S), 0, 0, QUALITY_DENIED);
    frame_release(frame);
}

static void rates_are_finite_and_never_negative(void **state)
{
    (void)state;
    for (uint64_t seq = 1, random = 1; seq <= 300; seq++) {
        struct frame *frame = frames_random(&random, seq);
        VEC_FOREACH (task, &frame->tasks) {
            for (size_t i = 0; i < frame->event_count; i++) {
                struct figure wall = rate_per_second(frame, &task->row, i);
                struct figure cpu = rate_per_cpu_second(frame, &task->row, i);
                assert_true(isfinite(wall.value) && wall.value >= 0);
                assert_true(isfinite(cpu.value) && cpu.value >= 0);
                assert_int_equal(wall.quality, task->row.counts[i].quality);
                assert_true(cpu.quality >= wall.quality);
            }
        }
        frame_release(frame);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(published_figures_come_out),
        cmocka_unit_test(density_converts_both_ways),
        cmocka_unit_test(rates_divide_by_the_time_that_passed),
        cmocka_unit_test(a_multiplexed_count_is_scaled_and_marked),
        cmocka_unit_test(scaling_deltas_never_goes_back_or_wraps),
        cmocka_unit_test(a_sliver_of_a_turn_is_not_scaled_to_zero),
        cmocka_unit_test(scales_and_levels_apply),
        cmocka_unit_test(what_cannot_be_divided_has_no_value),
        cmocka_unit_test(rates_are_finite_and_never_negative),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
