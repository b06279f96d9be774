/* The statistics of comparisons, against SciPy 1.10 and printed tables. */
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "compare/statistics.h"
#include "compare/student.h"

static double slower[] = {108.9, 107.2, 115.0, 106.1, 112.4, 149.3, 109.7, 105.8, 111.5, 116.2};
static double faster[] = {101.2, 98.7, 104.9, 99.5, 131.0, 102.3, 100.8, 97.1, 103.6, 105.4};

static void assert_near(double value, double expected, double tolerance)
{
    if (!(fabs(value - expected) <= tolerance))
        fail_msg("%.12g is not %.12g", value, expected);
}

static struct change compare(double *before, double *after, size_t count, enum design design,
                             double step)
{
    return statistics_compare(&(struct observed){{before, count, count}, NAN, step},
                              &(struct observed){{after, count, count}, NAN, step}, design, 0.05);
}

static void assert_change(struct change change, double value, double low, double high)
{
    assert_near(change.change, value, 1e-9);
    assert_near(change.low, low, 1e-9);
    assert_near(change.high, high, 1e-9);
    assert_int_equal(change.direction, low > 0 ? DIRECTION_HIGHER : DIRECTION_NO_EVIDENCE);
}

static void critical_values_are_those_of_the_tables(void **state)
{
    (void)state;
    assert_near(student_critical(0.05, 1), 12.706, 5e-4);
    assert_near(student_critical(0.001, 1), 636.619, 5e-4);
    assert_near(student_critical(0.01, 9), 3.250, 5e-4);
    assert_near(student_critical(0.5, 7), 0.711, 5e-4);
    /* scipy.stats.t.ppf */
    assert_near(student_critical(0.05, 5), 2.5705818366, 1e-7);
    assert_near(student_critical(0.05 / 3, 2.5), 5.7842275094, 1e-7);
    assert_near(student_critical(0.05, 100000), 1.9599877075, 1e-7);
}

static void a_sample_is_described(void **state)
{
    (void)state;
    struct description ten = statistics_describe(&(sample){faster, 10, 10});
    assert_near(ten.mean, 104.45, 1e-9);
    assert_near(ten.stddev, 9.7000859103, 1e-9);
    assert_near(ten.median, 101.75, 1e-9);
    assert_true(ten.min == 97.1 && ten.max == 131.0);
    struct description one = statistics_describe(&(sample){faster, 1, 1});
    assert_true(one.mean == 101.2 && one.median == 101.2 && isnan(one.stddev));
    assert_true(isnan(statistics_describe(&(sample){0}).mean));
}

/* The bounds are the ratios r at which SciPy's test of after against r * before has p = 0.05. */
static void intervals_agree_with_scipy(void **state)
{
    (void)state;
    /* ttest_rel */
    assert_change(compare(faster, slower, 6, DESIGN_PAIRED, 1e-9), 0.0961417817, -0.1036453315,
                  0.3308184446);
    /* Yuen's paired statistic, from trim_mean and mstats.winsorize */
    struct change trimmed = compare(faster, slower, 10, DESIGN_PAIRED, 1e-9);
    assert_near(trimmed.before, 102.05, 1e-9);
    assert_change(trimmed, 0.0855789646, 0.0627872290, 0.1080170512);
    /* ttest_ind(equal_var=False, trim=0.2), over the root of 10, with 4 degrees for each side */
    double later[10];
    for (size_t i = 0; i < 10; i++)
        later[i] = slower[i] + 20;
    assert_change(compare(faster, later, 10, DESIGN_APART, 1e-9), 0.2815613261, 0.1132014508,
                  0.4722092998);
    assert_int_equal(compare(later, faster, 10, DESIGN_APART, 0).direction, DIRECTION_LOWER);
}

static void counts_without_spread_are_judged_by_their_step(void **state)
{
    (void)state;
    double zero[] = {0, 0, 0}, few[] = {48, 48, 48}, one_more[] = {49, 49, 49};
    double many[] = {96, 96, 96};
    assert_int_equal(compare(few, one_more, 2, DESIGN_PAIRED, 1).direction, DIRECTION_NO_EVIDENCE);
    struct change doubled = compare(few, many, 3, DESIGN_PAIRED, 1);
    assert_true(doubled.change == 1 && doubled.low > 0.9 && doubled.high < 1.1);
    assert_int_equal(doubled.direction, DIRECTION_HIGHER);

    struct change nothing = compare(zero, zero, 3, DESIGN_PAIRED, 1);
    assert_true(nothing.change == 0 && nothing.direction == DIRECTION_NO_EVIDENCE);
    struct change begun = compare(zero, few, 3, DESIGN_PAIRED, 1);
    assert_true(isnan(begun.change) && isnan(begun.low) && begun.direction == DIRECTION_HIGHER);
    struct change gone = compare(few, zero, 3, DESIGN_PAIRED, 1);
    assert_true(gone.change == -1 && gone.low == -1 && gone.direction == DIRECTION_LOWER);
}

static void one_value_gives_no_interval(void **state)
{
    (void)state;
    struct change change = compare((double[]){100}, (double[]){1000}, 1, DESIGN_APART, 1);
    assert_true(change.change == 9 && isnan(change.low) && isnan(change.high));
    assert_int_equal(change.direction, DIRECTION_NO_EVIDENCE);
}

static void each_side_goes_first_as_often(void **state)
{
    (void)state;
    for (uint64_t pair = 0; pair < 1000; pair += 2)
        assert_true(statistics_baseline_is_first(pair) != statistics_baseline_is_first(pair + 1));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(critical_values_are_those_of_the_tables),
        cmocka_unit_test(a_sample_is_described),
        cmocka_unit_test(intervals_agree_with_scipy),
        cmocka_unit_test(counts_without_spread_are_judged_by_their_step),
        cmocka_unit_test(one_value_gives_no_interval),
        cmocka_unit_test(each_side_goes_first_as_often),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
