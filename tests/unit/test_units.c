/* Times and numbers, as typed and as shown. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#include "base/units.h"

static void test_times_are_exact(void **state)
{
    (void)state;
    static const struct {
        const char *text;
        uint64_t ns;
    } cases[] = {
        {"250", 250000000},
        {"1.5s", 1500000000},
        {".5ms", 500000},
        {" 2 m ", 120 * NS_PER_S},
        {"1h", 3600 * NS_PER_S},
        {"1m30s", 90 * NS_PER_S},
        {"1d 2h 5min", (26 * 3600 + 300) * NS_PER_S},
        {"1 day 2 hours", 26 * 3600 * NS_PER_S},
        {"2w", 14 * 86400 * NS_PER_S},
        {"3us", 3000},
        {"0", 0},
        {"9223372036.854775807s", INT64_MAX},
    };
    for (size_t i = 0; i < ARRAY_COUNT(cases); i++) {
        uint64_t ns = 1;
        assert_true(units_parse_time(cases[i].text, NS_PER_MS, &ns, NULL));
        assert_int_equal(ns, cases[i].ns);
    }
}

static void test_bad_times_say_what_is_wrong(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"", "not a time"},
        {"0,5", "not a time"},
        {"1x", "not a time"},
        {"1s 2", "not a time"},
        {"1m30", "not a time"},
        {"30s1m", "not a time"},
        {"1 30s", "not a time"},
        {"nan", "not a time"},
        {".", "not a time"},
        {"-1s", "negative"},
        {"0.1ns", "too small"},
        {"9223372036.854775808s", "too large"},
        {"99999999999999999999999", "too large"},
    };
    for (size_t i = 0; i < ARRAY_COUNT(cases); i++) {
        uint64_t ns;
        struct error error;
        assert_false(units_parse_time(cases[i][0], NS_PER_MS, &ns, &error));
        assert_int_equal(error.kind, ERROR_USAGE);
        assert_non_null(strstr(error.message, cases[i][1]));
    }
}

static void test_counts_are_decimal_and_sizes_binary(void **state)
{
    (void)state;
    uint64_t number;
    assert_true(units_parse_count("1.5M", &number, NULL));
    assert_int_equal(number, 1500000);
    assert_true(units_parse_bytes("1.5MiB", &number, NULL));
    assert_int_equal(number, 3 << 19);
    assert_true(units_parse_bytes("16m", &number, NULL));
    assert_int_equal(number, 16 << 20);
    assert_false(units_parse_count("1.5", &number, NULL));
    assert_false(units_parse_count("1m", &number, NULL));
    assert_false(units_parse_count("10000000000G", &number, NULL));
}

static void test_compact_numbers_round_into_the_next_prefix(void **state)
{
    (void)state;
    static const struct {
        double number;
        const char *text;
    } cases[] = {
        {0, "0"},         {0.00002, "2e-05"}, {0.004, "0.004"},  {0.25, "0.25"},
        {12.5, "12.5"},   {100, "100"},       {999.4, "999"},    {999.6, "1.00k"},
        {39200, "39.2k"}, {999999, "1.00M"},  {-1200, "-1.20k"}, {1.8e19, "18.0E"},
    };
    for (size_t i = 0; i < ARRAY_COUNT(cases); i++)
        assert_string_equal(units_compact(cases[i].number).text, cases[i].text);
    double number = 1e-9;
    for (int step = 0; step < 7000; step++, number *= 1.01)
        assert_in_range(strlen(units_compact(number).text), 1, 5);
}

static void test_long_forms(void **state)
{
    (void)state;
    assert_string_equal(units_grouped(-1234567.891, 2).text, "-1,234,567.89");
    assert_string_equal(units_grouped_count(UINT64_MAX).text, "18,446,744,073,709,551,615");
    assert_string_equal(units_duration(2100, false).text, "2.1µs");
    assert_string_equal(units_duration(999999999, true).text, "1s");
    assert_string_equal(units_duration(125 * NS_PER_S, true).text, "2m05s");
    assert_string_equal(units_bytes(3 << 19).text, "1.5 MiB");
    assert_string_equal(units_timestamp(86400 * NS_PER_S + 7).text,
                        "1970-01-02T00:00:00.000000007Z");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_times_are_exact),
        cmocka_unit_test(test_bad_times_say_what_is_wrong),
        cmocka_unit_test(test_counts_are_decimal_and_sizes_binary),
        cmocka_unit_test(test_compact_numbers_round_into_the_next_prefix),
        cmocka_unit_test(test_long_forms),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
