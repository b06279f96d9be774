/* Formulas, and the metrics, presets and expectations made of them. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#include "table/expectation.h"
#include "table/metric.h"
#include "table/preset.h"
#include "tests/support/frames.h"

/* Two seconds, half a second of them on CPU. */
static struct frame *example_frame(void)
{
    struct frame *frame = frames_begin(1, "page-faults,cycles,instructions,msr/tsc/,zero");
    frame->elapsed_ns = 2 * NS_PER_S;
    for (size_t i = 0; i < frame->event_count; i++)
        frame->events[i].measured_ns = frame->elapsed_ns;
    frames_task(frame, 10, "worker", NS_PER_S / 2, COUNTS(3000, 400, 100, 8, 0));
    return frame;
}

static struct value evaluate(const struct frame *frame, const char *text)
{
    struct error error;
    struct formula *formula = formula_parse(text, NULL, 0, &error);
    if (!formula)
        fail_msg("%s: %s", text, error.message);
    struct value value = formula_evaluate(formula, frame, &frame->total);
    formula_destroy(formula);
    return value;
}

static void test_arithmetic_and_names(void **state)
{
    (void)state;
    static const struct {
        const char *text;
        double number;
    } cases[] = {
        {"1 + 2 * 3", 7},
        {"(1+2)*3", 9},
        {"8/4/2", 1},
        {"8 - 4 - 2", 2},
        {"5-3", 2},
        {"2 * -3", -6},
        {"1.5k + 2e3", 3500},
        {"page-faults/s", 1500},
        {"PAGE-FAULTS / cpu-s", 6000},
        {"page-faults - cycles", 2600},
        {"cpu%", 25},
        {"elapsed_ns / cpu_ns", 4},
        {"ipc", 0.25},
        {"'msr/tsc/' / 2", 4},
        {"msr/tsc//s", 4},
        {"msr/tsc/ - 1", 7},
        {"cycles/instructions/s", 2},
        {"cycles/instructions/ -2", -2},
    };
    struct frame *frame = example_frame();
    for (size_t i = 0; i < ARRAY_COUNT(cases); i++) {
        struct value value = evaluate(frame, cases[i].text);
        assert_int_equal(value.quality, QUALITY_EXACT);
        assert_float_equal(value.number, cases[i].number, 1e-6);
    }
    frame_release(frame);
}

static void test_quality_and_reasons_carry_through(void **state)
{
    (void)state;
    struct frame *frame = example_frame();
    assert_string_equal(evaluate(frame, "1 + cycles / zero").why, "division by zero");
    assert_false(value_is_known(evaluate(frame, "1e300 * 1e300 * 0")));
    assert_false(value_is_known(evaluate(frame, "0 * absent")));
    frame->total.counts[1].quality = QUALITY_SCALED;
    assert_int_equal(evaluate(frame, "2 * instructions / cycles").quality, QUALITY_SCALED);
    frame->total.counts[1] = (struct cell){0, QUALITY_UNSUPPORTED};
    frame->events[1].why = "no PMU";
    assert_int_equal(evaluate(frame, "ipc").quality, QUALITY_UNSUPPORTED);
    assert_string_equal(evaluate(frame, "ipc").why, "no PMU");
    frame_release(frame);
}

static void test_an_event_added_late_keeps_its_true_rate(void **state)
{
    (void)state;
    struct frame *frame = example_frame();
    frame->events[0].measured_ns = NS_PER_S;
    struct value rate = evaluate(frame, "page-faults/s");
    assert_float_equal(rate.number, 3000, 1e-6);
    assert_int_equal(rate.quality, QUALITY_ESTIMATED);
    frame_release(frame);
}

static void test_ratios_are_listed_as_groups(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"cpu%", ""},
        {"a/s + b", "a,b"},
        {"100 * a / B + A", "{a,B}"},
        {"a/b + c/d", "{a,b},{c,d}"},
        {"a/b + e + c/b", "{a,b,c},e"},
        {"\"cpu/event=0x3c, umask=1/\" / s", "cpu/event=0x3c,umask=1/"},
        {"sched:sched_switch / cycles:u", "{sched:sched_switch,cycles:u}"},
    };
    for (size_t i = 0; i < ARRAY_COUNT(cases); i++) {
        struct strbuf events = {0};
        struct formula *formula = formula_parse(cases[i][0], NULL, 0, NULL);
        formula_list_events(formula, &events);
        assert_string_equal(strbuf_text(&events), cases[i][1]);
        formula_destroy(formula);
        strbuf_free(&events);
    }
}

static void assert_refused(const char *text, const char *reason)
{
    struct error error;
    assert_null(formula_parse(text, NULL, 0, &error));
    assert_int_equal(error.kind, ERROR_USAGE);
    if (!strstr(error.message, reason))
        fail_msg("%s: %s", text, error.message);
}

static void assert_repetition_refused(const char *piece, int times, const char *reason)
{
    struct strbuf text = {0};
    for (int i = 0; i < times; i++)
        strbuf_puts(&text, piece);
    strbuf_putc(&text, '1');
    assert_refused(text.bytes, reason);
    strbuf_free(&text);
}

static void test_mistakes_and_limits_are_named(void **state)
{
    (void)state;
    assert_refused("", "at the end");
    assert_refused("a +* b", "at '* b'");
    assert_refused("(a", "')'");
    assert_refused("a b", "at 'b'");
    assert_refused("10ms", "a number such as");
    assert_refused("1e999", "a number");
    assert_refused("'a", "not closed");
    assert_refused("'sched:*'", "one event");
    assert_repetition_refused("(", 100, "nested");
    assert_repetition_refused("-", 100, "nested");
    assert_repetition_refused("1+", 200, "operands");
    assert_repetition_refused(" ", 2000, "bytes");
}

static void test_metrics_build_on_earlier_ones_and_cannot_loop(void **state)
{
    (void)state;
    struct run_info run = {0};
    struct strbuf events = {0};
    assert_true(metric_add_text(&run, " half = page-faults / 2", &events, NULL));
    assert_true(metric_add_text(&run, "per=HALF/cycles", &events, NULL));
    assert_true(metric_add_text(&run, "half=per", &events, NULL));
    assert_int_equal(run.metrics.count, 2);
    assert_string_equal(strbuf_text(&events), "page-faults,{page-faults,cycles},per");
    static const char *const bad[] = {"x", "=1", "a b=1", "cpu=1", "s=1", "\033=1", "x=("};
    for (size_t i = 0; i < ARRAY_COUNT(bad); i++)
        assert_false(metric_add_text(&run, bad[i], &events, NULL));
    strbuf_free(&events);
    run_info_free(&run);
}

static void test_presets_are_valid_and_can_be_replaced(void **state)
{
    (void)state;
    struct presets presets;
    presets_init(&presets);
    VEC_FOREACH (preset, &presets.list) {
        struct run_info run = {0};
        struct strbuf events = {0};
        assert_false(preset->parts.items[0].optional);
        VEC_FOREACH (part, &preset->parts)
            assert_true(!part->metric.name || metric_add(&run, &part->metric, &events, NULL));
        strbuf_free(&events);
        run_info_free(&run);
    }
    presets_add_part(&presets, presets_define(&presets, "Cache", "mine"),
                     &(struct preset_part){.events = "cs"});
    assert_int_equal(presets_find(&presets, "CACHE", NULL)->parts.count, 1);
    struct error error;
    assert_null(presets_find(&presets, "cash", &error));
    assert_non_null(strstr(error.message, "default, cpu"));
    presets_free(&presets);
}

static void assert_judged(const struct frame *frame, const char *text, enum verdict verdict,
                          const char *words)
{
    struct strbuf report = {0};
    struct expectation *expectation = expectation_parse(text, NULL, 0, NULL);
    assert_non_null(expectation);
    assert_int_equal(expectation_judge(expectation, frame, &report), verdict);
    if (!strstr(strbuf_text(&report), words))
        fail_msg("%s", strbuf_text(&report));
    expectation_destroy(expectation);
    strbuf_free(&report);
}

static void test_expectations_show_measured_beside_expected(void **state)
{
    (void)state;
    struct frame *frame = example_frame();
    assert_judged(frame, "page-faults/s<1.5k", VERDICT_FAILS,
                  "FAILED: expected page-faults/s < 1.5k; measured page-faults/s = 1500");
    assert_judged(frame, "page-faults/s <= 1500", VERDICT_HOLDS, "ok");
    assert_judged(frame, "20 < cpu%", VERDICT_HOLDS, "cpu% = 25");
    assert_judged(frame, "cycles == 4 * instructions", VERDICT_HOLDS, "4 * instructions = 400");
    assert_judged(frame, "cpu% + 0.0000001 <= 25", VERDICT_FAILS, "= 25.0000001");
    assert_judged(frame, "cycles / zero != 1", VERDICT_UNKNOWN, "division by zero");
    assert_judged(frame, "cycles < 1 / 0", VERDICT_UNKNOWN, "division by zero");
    assert_judged(NULL, "page-faults < 1", VERDICT_UNKNOWN, "nothing was measured");
    frame->total.counts[0] = (struct cell){0, QUALITY_DENIED};
    assert_judged(frame, "page-faults < 1", VERDICT_UNKNOWN, "may not");
    frame_release(frame);

    static const char *const bad[] = {"cycles", "cycles <", "< 1", "1 < 2", "1 < cycles < 2"};
    for (size_t i = 0; i < ARRAY_COUNT(bad); i++)
        assert_null(expectation_parse(bad[i], NULL, 0, NULL));
}

static void test_an_estimate_is_judged_only_beyond_its_error(void **state)
{
    (void)state;
    struct frame *frame = example_frame();
    frame->total.counts[0].quality = QUALITY_ESTIMATED;
    assert_judged(frame, "page-faults < 3001", VERDICT_UNKNOWN, "could be 1500 to 6000");
    assert_judged(frame, "page-faults > 2999", VERDICT_UNKNOWN, "~3000, estimated");
    assert_judged(frame, "page-faults == 3000", VERDICT_UNKNOWN, "");
    assert_judged(frame, "page-faults != 3001", VERDICT_UNKNOWN, "");
    assert_judged(frame, "page-faults <= 6000", VERDICT_HOLDS, "");
    assert_judged(frame, "page-faults < 1500", VERDICT_FAILS, "");
    assert_judged(frame, "page-faults < 2000/s", VERDICT_UNKNOWN, "750 to 3000");
    assert_judged(frame, "3000 / page-faults > 0.9", VERDICT_UNKNOWN, "0.5 to 2");
    assert_judged(frame, "page-faults - 2990 < 100", VERDICT_UNKNOWN, "-1490 to 3010");
    assert_judged(frame, "1 / (page-faults - 2990) < 1", VERDICT_UNKNOWN, "anything");
    assert_judged(frame, "share(page-faults, 1500) < 70", VERDICT_UNKNOWN, "50 to 80");
    assert_judged(frame, "cycles < 401", VERDICT_HOLDS, "");

    frame->total.counts[1].quality = QUALITY_SCALED;
    frame->events[1].enabled_ns = 4 * NS_PER_S;
    frame->events[1].running_ns = 3 * NS_PER_S;
    assert_judged(frame, "cycles < 401", VERDICT_UNKNOWN, "350 to 500");
    frame->total.counts[4].quality = QUALITY_ESTIMATED;
    assert_judged(frame, "zero < 1M", VERDICT_UNKNOWN, "0 or more");
    frame->total.cpu_ns.quality = QUALITY_ESTIMATED;
    assert_judged(frame, "cpu% < 30", VERDICT_UNKNOWN, "12.5 to 50");
    row_set(frame, &frame->total, FIELD_SYSTEM_NS, (struct cell){0, QUALITY_ESTIMATED});
    assert_judged(frame, "sys% < 0.1", VERDICT_UNKNOWN, "0 to 0.5");
    assert_judged(frame, "sys% < 1", VERDICT_HOLDS, "");
    frame_release(frame);
}

static void test_a_percentile_is_marked_and_never_above_the_maximum(void **state)
{
    (void)state;
    static const struct {
        uint64_t ns, longest_ns;
        const char *condition;
        enum verdict verdict;
        const char *words;
    } cases[] = {
        {0, 0, "runq_latency.p99_ns == 0", VERDICT_HOLDS, "= 0"},
        {10, 10, "runq_latency.p50_ns <= 10", VERDICT_HOLDS, "~10"},
        {1100, 5000, "runq_latency.p50_ns < 1200", VERDICT_UNKNOWN, "1024 to 1368"},
        {1100, 5000, "runq_latency.p50_ns < 1400", VERDICT_HOLDS, "estimated"},
        {1100, 5000, "runq_latency.p99_ns == 5000", VERDICT_HOLDS, ""},
        {90 * NS_PER_S, 90 * NS_PER_S, "runq_latency.p50_ns < 60G", VERDICT_UNKNOWN, ""},
    };
    for (size_t i = 0; i < ARRAY_COUNT(cases); i++) {
        struct frame *frame = frames_begin(1, "page-faults");
        frame->fields = fields_union(frame->fields, FIELDS_WAITS);
        struct task_row *task = frames_task(frame, 10, "worker", 1, NULL);
        uint32_t buckets[HISTOGRAM_BUCKETS] = {0};
        buckets[histogram_bucket(cases[i].ns)] = 9;
        buckets[histogram_bucket(cases[i].longest_ns)]++;
        frames_set(frame, task, FIELD_RUNQ_LATENCY, 0);
        frames_set(frame, task, FIELD_RUNQ_LATENCY_MAX_NS, cases[i].longest_ns);
        row_add_buckets(frame, &task->row, FIELD_RUNQ_LATENCY, buckets);
        frame_seal(frame);
        assert_judged(frame, cases[i].condition, cases[i].verdict, cases[i].words);
        frame_release(frame);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_arithmetic_and_names),
        cmocka_unit_test(test_quality_and_reasons_carry_through),
        cmocka_unit_test(test_an_event_added_late_keeps_its_true_rate),
        cmocka_unit_test(test_ratios_are_listed_as_groups),
        cmocka_unit_test(test_mistakes_and_limits_are_named),
        cmocka_unit_test(test_metrics_build_on_earlier_ones_and_cannot_loop),
        cmocka_unit_test(test_presets_are_valid_and_can_be_replaced),
        cmocka_unit_test(test_expectations_show_measured_beside_expected),
        cmocka_unit_test(test_an_estimate_is_judged_only_beyond_its_error),
        cmocka_unit_test(test_a_percentile_is_marked_and_never_above_the_maximum),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
