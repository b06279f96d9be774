/* Times as people type them, through daylight saving, and the day that a time of day is given. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#include "store/span.h"

#define NOW "2026-12-30T09:00:00Z"

/* Central Europe, spelled so that it needs no zone files. */
static int set_zone(void **state)
{
    (void)state;
    return setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3", 1);
}

static uint64_t utc(const char *text)
{
    struct moment moment;
    assert_true(moment_parse(text, 0, &moment, NULL));
    return moment.ns;
}

static struct moment parsed(const char *text)
{
    struct moment moment = {0};
    assert_true(!text || moment_parse(text, utc(NOW), &moment, NULL));
    return moment;
}

static void each_form_gives_its_time(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"2026-12-30 03:12:05", "2026-12-30T02:12:05.000000000Z"},
        {"2026-07-01T03:12", "2026-07-01T01:12:00.000000000Z"},
        {"2026-12-30", "2026-12-29T23:00:00.000000000Z"},
        {"2026-12-30T03:12:05.120034511Z", "2026-12-30T03:12:05.120034511Z"},
        {"2026-12-30T03:12:05,5-05:30", "2026-12-30T08:42:05.500000000Z"},
        {"2026-12-30 03:12:05 +0200", "2026-12-30T01:12:05.000000000Z"},
        {"2026-12-30 03:12 UTC", "2026-12-30T03:12:00.000000000Z"},
        {"20261230T031205Z", "2026-12-30T03:12:05.000000000Z"},
        {"1969-01-01", "1970-01-01T00:00:00.000000000Z"},
        {"10m ago", "2026-12-30T08:50:00.000000000Z"},
        {"1h30m ago", "2026-12-30T07:30:00.000000000Z"},
        {"10 minutes ago", "2026-12-30T08:50:00.000000000Z"},
        {"1 week ago", "2026-12-23T09:00:00.000000000Z"},
        {"today", "2026-12-29T23:00:00.000000000Z"},
        {"Yesterday 3:12", "2026-12-29T02:12:00.000000000Z"},
        {"@1798600000", "2026-12-30T03:06:40.000000000Z"},
        {"now", "2026-12-30T09:00:00.000000000Z"},
    };
    for (size_t i = 0; i < ARRAY_COUNT(cases); i++)
        assert_string_equal(units_timestamp(parsed(cases[i][0]).ns).text, cases[i][1]);
    assert_string_equal(moment_text(utc(NOW)).text, "2026-12-30 10:00:00+01:00");
    assert_int_equal(utc(moment_text(utc(NOW)).text), utc(NOW));
}

static void other_text_is_refused(void **state)
{
    (void)state;
    static const char *const cases[] = {
        "",           "ago",         "soon ago",   "10m",           "24:00",
        "3:1",        "03:12:",      "03:12 x",    "03:12:05.",     "2026-02-30",
        "2026-13-01", "2026-12-00",  "9999-01-01", "2026-12-30T03", "2026-12-30T03:12+1",
        "todays",     "today 25:00", "@",          "@5m",
    };
    for (size_t i = 0; i < ARRAY_COUNT(cases); i++) {
        struct error error = {0};
        if (moment_parse(cases[i], 0, &(struct moment){0}, &error))
            fail_msg("'%s' was accepted", cases[i]);
        assert_int_equal(error.kind, ERROR_USAGE);
    }
}

static void daylight_saving_skips_one_hour_and_repeats_another(void **state)
{
    (void)state;
    struct error error;
    assert_false(moment_parse("2026-03-29 02:30", 0, &(struct moment){0}, &error));
    assert_non_null(strstr(error.message, "2026-03-29 03:30:00+02:00"));
    assert_int_equal(parsed("2026-10-25 02:30").ns, utc("2026-10-25T00:30Z"));
    assert_int_equal(parsed("2026-10-25 02:30").again_ns, utc("2026-10-25T01:30Z"));
    assert_int_equal(parsed("2026-10-25 03:00").again_ns, 0);

    uint64_t half_past_two = parsed("02:30").ns;
    assert_int_equal(moment_last_until(half_past_two, utc("2026-10-25T01:00Z")),
                     utc("2026-10-25T00:30Z"));
    assert_int_equal(moment_first_after(half_past_two, utc("2026-10-25T01:00Z")),
                     utc("2026-10-25T01:30Z"));
    assert_int_equal(moment_last_until(half_past_two, utc("2026-03-29T09:00Z")),
                     utc("2026-03-29T01:30Z"));
}

static void a_time_of_day_is_the_latest_that_the_recording_can_mean(void **state)
{
    (void)state;
    static const struct {
        const char *from, *to, *first, *last, *meant_from, *meant_to;
    } cases[] = {
        {"03:12", "03:20", "2026-12-23", "2026-12-30 10:00", "2026-12-30 03:12",
         "2026-12-30 03:20"},
        {"23:50", "00:10", "2026-12-23", "2026-12-30 10:00", "2026-12-29 23:50",
         "2026-12-30 00:10"},
        /* Its recorder died before that time today. */
        {"05:00", NULL, "2026-12-23", "2026-12-30 03:00", "2026-12-30 05:00", NULL},
        {"03:12", NULL, "2026-12-01", "2026-12-05 12:00", "2026-12-05 03:12", NULL},
        {"03:12", NULL, "2026-12-01 22:00", NULL, "2026-12-02 03:12", NULL},
        {"03:12", "2026-12-25 04:00", "2026-12-23", NOW, "2026-12-25 03:12", "2026-12-25 04:00"},
        {NULL, "10:01", "2026-12-30 09:00", NOW, NULL, "2026-12-30 10:01"},
        {NULL, "08:00", "2026-12-30 09:00", NOW, NULL, "2026-12-30 08:00"},
    };
    for (size_t i = 0; i < ARRAY_COUNT(cases); i++) {
        struct span span = {parsed(cases[i].from), parsed(cases[i].to), utc(NOW)};
        span_settle(&span, parsed(cases[i].first).ns, parsed(cases[i].last).ns);
        assert_int_equal(span.from.ns, parsed(cases[i].meant_from).ns);
        assert_int_equal(span.to.ns, cases[i].to ? parsed(cases[i].meant_to).ns : UINT64_MAX);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_form_gives_its_time),
        cmocka_unit_test(other_text_is_refused),
        cmocka_unit_test(daylight_saving_skips_one_hour_and_repeats_another),
        cmocka_unit_test(a_time_of_day_is_the_latest_that_the_recording_can_mean),
    };
    return cmocka_run_group_tests(tests, set_zone, NULL);
}
