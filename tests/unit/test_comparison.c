/* Runs and comparisons made from frames: their figures, their limits, and their false alarms. */
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#include "compare/analysis.h"
#include "output/json_comparison.h"
#include "output/text_comparison.h"
#include "tests/support/frames.h"

#define EVENTS "page-faults,context-switches,cpu-migrations"
#define TRIALS 200

enum {
    BEFORE,
    AFTER,
};

struct trial {
    struct run_info run;
    struct baseline *baseline;
    struct analysis analysis;
    struct sum *sum;
    struct frame *summary;
};

static void begin(struct trial *trial, enum design design)
{
    *trial = (struct trial){.run.launched = design != DESIGN_STRETCHES,
                            .sum = sum_create(SUM_SMALL_PROFILE)};
    trial->baseline = baseline_create(&trial->run, "old", design == DESIGN_PAIRED);
    trial->analysis = (struct analysis){.run = &trial->run, .baseline = trial->baseline};
}

static struct frame *create_frame(uint64_t run_number, const char *name, uint64_t faults)
{
    struct frame *frame = frames_begin(1, EVENTS);
    frame->run_number = run_number;
    frames_task(frame, 10, name, 500 * NS_PER_MS, COUNTS(faults, 0, 0));
    return frame;
}

static void add(struct trial *trial, int side, struct frame *frame)
{
    frame_seal(frame);
    if (side == BEFORE) {
        baseline_add(trial->baseline, frame);
    } else {
        analysis_add(&trial->analysis, frame);
        sum_add(trial->sum, frame);
    }
    frame_release(frame);
}

static const struct comparison *finish(struct trial *trial)
{
    trial->summary = sum_take(trial->sum);
    analysis_finish(&trial->analysis, trial->summary, &(struct view){0});
    return trial->analysis.comparison;
}

static void end(struct trial *trial)
{
    analysis_free(&trial->analysis);
    baseline_destroy(trial->baseline);
    frame_release(trial->summary);
    sum_destroy(trial->sum);
    run_info_free(&trial->run);
}

static const struct compared *line(const struct trial *trial, const char *key)
{
    VEC_FOREACH (compared, &trial->analysis.comparison->values)
        if (strcmp(compared->quantity->key, key) == 0)
            return compared;
    fail_msg("no line for %s", key);
    abort();
}

static void assert_judged(struct trial *trial, const char *condition, enum verdict verdict,
                          const char *words)
{
    struct expectation *expectation = expectation_parse(condition, NULL, 0, NULL);
    assert_non_null(expectation);
    struct statistic_source source = analysis_statistics(&trial->analysis);
    struct strbuf report = {0};
    if (expectation_judge_with(expectation, trial->summary, &source, &report) != verdict ||
        !strstr(report.bytes, words))
        fail_msg("%s", report.bytes);
    strbuf_free(&report);
    expectation_destroy(expectation);
}

static void runs_hold_their_intervals_and_gates_judge_them(void **state)
{
    (void)state;
    struct trial trial;
    begin(&trial, DESIGN_PAIRED);
    for (uint64_t run = 1; run <= 3; run++) {
        add(&trial, BEFORE, create_frame(run, "app", 980 + 10 * run));
        add(&trial, AFTER, create_frame(run, "app", 1000));
        add(&trial, AFTER, create_frame(run, "app", 80 + 10 * run));
    }
    finish(&trial);
    struct description faults = trial.analysis.runs->figures.items[2].description;
    assert_int_equal(trial.analysis.runs->count, 3);
    assert_true(faults.mean == 1100 && faults.stddev == 10 && faults.min == 1090);
    assert_true(line(&trial, "elapsed_ns")->change.change == 1);
    assert_int_equal(line(&trial, "page-faults")->change.direction, DIRECTION_HIGHER);

    assert_judged(&trial, "change(page-faults) < 5%", VERDICT_FAILS, "= +10%");
    assert_judged(&trial, "10 % >= Change( PAGE-FAULTS )", VERDICT_HOLDS, "+10%");
    assert_judged(&trial, "change(page-faults) <= 0.1", VERDICT_HOLDS, "");
    assert_judged(&trial, "change(page-faults/s) < -44%", VERDICT_HOLDS, "-45%");
    assert_judged(&trial, "change_low(page-faults) < 10%", VERDICT_HOLDS, "");
    assert_judged(&trial, "change_high(page-faults) < 10%", VERDICT_FAILS, "");
    assert_judged(&trial, "change(cpu-migrations) < +1%", VERDICT_HOLDS, "");
    assert_judged(&trial, "change(cycles) < 5%", VERDICT_UNKNOWN, "no value");
    assert_judged(&trial, "mean(page-faults) == 1100", VERDICT_HOLDS, "");
    assert_judged(&trial, "page-faults < 2000", VERDICT_FAILS, "3300 over all 3 runs");
    end(&trial);
}

/* Each side has 10 intervals of 1000 faults. The last of one side has that quality. */
static void run_with_one_inexact(struct trial *trial, enum design design, int side,
                                 enum quality quality)
{
    begin(trial, design);
    for (uint64_t i = 0; i < 10; i++) {
        for (int each = BEFORE; each <= AFTER; each++) {
            struct frame *frame =
                create_frame(design == DESIGN_STRETCHES ? 0 : 1 + i / 2, "app", 1000);
            if (i == 9 && each == side) {
                struct cell count = {quality_has_value(quality) ? 1000 : 0, quality};
                frame->total.counts[0] = frame->tasks.items[0].row.counts[0] = count;
            }
            add(trial, each, frame);
        }
    }
    finish(trial);
}

static void only_the_inexact_intervals_widen_a_gates_error(void **state)
{
    (void)state;
    for (enum design design = DESIGN_PAIRED; design <= DESIGN_STRETCHES; design++) {
        struct trial trial;
        run_with_one_inexact(&trial, design, AFTER, QUALITY_ESTIMATED);
        assert_judged(&trial, "page-faults < 10500", VERDICT_UNKNOWN, "9500 to 11000");
        assert_judged(&trial, "page-faults < 11001", VERDICT_HOLDS, "");
        assert_judged(&trial, "change(page-faults) < 5%", VERDICT_UNKNOWN, "-5% to +10%");
        assert_judged(&trial, "change_low(page-faults) < 5%", VERDICT_UNKNOWN, "");
        assert_judged(&trial, "change_high(page-faults) < 5%", VERDICT_UNKNOWN, "");
        assert_judged(&trial, "change(page-faults) < 11%", VERDICT_HOLDS, "");
        assert_judged(&trial, "change(cpu_ns) < 1%", VERDICT_HOLDS, "");
        if (design != DESIGN_STRETCHES)
            assert_judged(&trial, "mean(page-faults) < 2100", VERDICT_UNKNOWN, "1900 to 2200");
        end(&trial);

        run_with_one_inexact(&trial, design, BEFORE, QUALITY_ESTIMATED);
        assert_judged(&trial, "change(page-faults) < 5%", VERDICT_UNKNOWN, "to +5.263%");
        assert_judged(&trial, "page-faults == 10000", VERDICT_HOLDS, "");
        end(&trial);

        run_with_one_inexact(&trial, design, AFTER, QUALITY_NOT_COUNTED);
        assert_judged(&trial, "page-faults < 1M", VERDICT_UNKNOWN, "9000 or more");
        assert_judged(&trial, "page-faults > 8999", VERDICT_HOLDS, "");
        assert_judged(&trial, "change(page-faults) < 500%", VERDICT_UNKNOWN, "or more");
        end(&trial);
    }
}

static void bad_conditions_name_their_fault(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"cs / faults < 5%", "plain number"},
        {"cs < 2s", "ends in _ns"},
        {"change(cs < 5%", "')'"},
        {"change() < 5%", "expected"},
        {"change(cs) * 100 < 5", "inside the parentheses"},
        {"change(3) < 5%", "is measured"},
        {"mean(cs) < 5%", "plain number"},
    };
    for (size_t i = 0; i < ARRAY_COUNT(cases); i++) {
        struct error error;
        assert_null(expectation_parse(cases[i][0], NULL, 0, &error));
        if (!strstr(error.message, cases[i][1]))
            fail_msg("%s", error.message);
    }
}

static void unequal_durations_are_compared_by_the_second(void **state)
{
    (void)state;
    struct trial trial;
    begin(&trial, DESIGN_STRETCHES);
    vec_push(&trial.run.metrics, (struct run_metric){"twice", "2 * page-faults"});
    vec_push(&trial.run.metrics, (struct run_metric){"dense", "page-faults / cpu-s"});
    vec_push(&trial.run.metrics, (struct run_metric){"odd", "page-faults * s"});
    for (int i = 0; i < 1000; i++)
        add(&trial, BEFORE, create_frame(0, "app", i % 10 ? 0 : 10000));
    for (int i = 0; i < 5; i++)
        add(&trial, AFTER, create_frame(0, "app", 3000));
    assert_int_equal(finish(&trial)->basis, BASIS_SECOND);
    assert_null(trial.analysis.runs);
    assert_in_range(trial.baseline->series.stretches.count, 8, SERIES_STRETCH_LIMIT);
    assert_true(line(&trial, "page-faults")->before.number == 1000);
    assert_int_equal(line(&trial, "page-faults")->change.direction, DIRECTION_HIGHER);
    assert_true(line(&trial, "cpu_ns")->change.change == 0);
    assert_true(line(&trial, "twice")->after.number == 6000);
    assert_true(line(&trial, "twice")->change.change == 2);
    assert_true(line(&trial, "dense")->change.change == 2);
    assert_true(isnan(line(&trial, "odd")->change.change));
    end(&trial);
}

static void what_one_side_lacks_is_said(void **state)
{
    (void)state;
    struct trial trial;
    begin(&trial, DESIGN_APART);
    trial.baseline->run.host = "old\x1b[2Jhost";
    trial.run.host = "new";
    for (uint64_t run = 1; run <= 2; run++) {
        struct frame *old = frames_begin(1, "page-faults,cycles");
        old->run_number = run;
        frames_task(old, 5, "app", NS_PER_MS, COUNTS(10, 7));
        frames_samples(old, "parse", 30);
        frames_samples(old, "gone", 5);
        old->total.counts[0].quality = QUALITY_USER_ONLY;
        add(&trial, BEFORE, old);
    }
    struct frame *new = create_frame(0, "app", 20);
    frames_samples(new, "parse", 50);
    frames_task(new, 11, "helper", NS_PER_MS, NULL);
    add(&trial, AFTER, new);
    const struct comparison *comparison = finish(&trial);

    struct strbuf out = {0};
    json_comparison_write(&out, comparison);
    text_comparison_write(&out, comparison, true, false);
    static const char *const expected[] = {
        "\"cycles\":{\"before\":7,\"after\":null,\"change\":null,",
        "\"cpu-migrations\":{\"before\":null,\"after\":0,\"change\":null,",
        "\"cpu_ns\":{\"before\":1000000,\"after\":501000000,\"change\":500,\"low\":null,",
        "no verdict: one side was counted in user mode only",
        "no verdict: too few runs",
        "another host: old?[2Jhost, not new",
        "only the baseline has cycles",
        "{\"name\":\"app\",\"before\":{\"cpu_ns\":1000000,\"page-faults\":10}",
        "{\"name\":\"helper\",\"only\":\"after\",",
        "\"object\":\"app\",\"before\":30000000,\"after\":50000000}",
        "gone (only before)",
    };
    for (size_t i = 0; i < ARRAY_COUNT(expected); i++)
        if (!strstr(out.bytes, expected[i]))
            fail_msg("no %s in %s", expected[i], out.bytes);
    assert_judged(&trial, "change(page-faults) < 500%", VERDICT_UNKNOWN, "user mode only");
    assert_judged(&trial, "change_low(cpu_ns) < 5%", VERDICT_UNKNOWN, "too few runs");
    strbuf_free(&out);
    end(&trial);
}

/* A noisy machine: the factor by which it stretches each of a row of measurements. */
struct machine {
    double noise, skew, outlier_share, slope, wander;
};

static double uniform(uint64_t *seed)
{
    return ((double)frames_random_below(seed, 1U << 30) + 0.5) / (1U << 30);
}

static double normal(uint64_t *seed)
{
    double radius = sqrt(-2 * log(uniform(seed)));
    return radius * cos(2 * M_PI * uniform(seed));
}

static double next_factor(const struct machine *machine, double *level, uint64_t *seed)
{
    *level *= exp(machine->slope + machine->wander * normal(seed));
    double factor = 1 + machine->noise * normal(seed);
    factor += machine->skew * exp(normal(seed));
    if (uniform(seed) < machine->outlier_share)
        factor -= log(uniform(seed));
    return *level * factor;
}

/* Returns the lines that got a verdict, as bits. Each quantity varies on its own: the worst case.
 */
static unsigned simulate(const struct machine *machine, enum design design, double more_work,
                         uint64_t *seed)
{
    struct trial trial;
    begin(&trial, design);
    double levels[] = {5e8, 4e8, 1000, 20};
    for (uint64_t turn = 0; turn < 20; turn++) {
        bool paired = design == DESIGN_PAIRED;
        bool before = paired ? statistics_baseline_is_first(turn / 2) != turn % 2 : turn < 10;
        uint64_t drawn[ARRAY_COUNT(levels)];
        for (size_t i = 0; i < ARRAY_COUNT(levels); i++)
            drawn[i] =
                (uint64_t)(next_factor(machine, &levels[i], seed) * (before ? 1 : more_work));
        struct frame *frame = frames_begin(1, EVENTS);
        if (design != DESIGN_STRETCHES) {
            frame->run_number = 1 + (paired ? turn / 2 : turn % 10);
            frame->elapsed_ns = drawn[0];
        }
        frame->total.cpu_ns.value = drawn[1];
        frame->total.counts[0].value = drawn[2];
        frame->total.counts[1].value = drawn[3];
        frame->total.counts[2].value = uniform(seed) < 0.5;
        add(&trial, before ? BEFORE : AFTER, frame);
    }
    const struct comparison *comparison = finish(&trial);
    unsigned verdicts = 0;
    for (size_t i = 0; i < comparison->values.count; i++)
        verdicts |= (comparison->values.items[i].change.direction != DIRECTION_NO_EVIDENCE) << i;
    end(&trial);
    return verdicts;
}

static const struct machine machines[] = {
    {.noise = 0.02},
    {.skew = 0.02},
    {.noise = 0.02, .outlier_share = 0.1},
    {.noise = 0.01, .slope = 0.01},
    {.noise = 0.005, .wander = 0.01},
    {.noise = 0.01, .skew = 0.01, .outlier_share = 0.05, .slope = -0.005, .wander = 0.005},
};

static void a_command_against_itself_gets_any_verdict_once_in_20_at_most(void **state)
{
    (void)state;
    uint64_t seed = 16;
    for (enum design design = DESIGN_PAIRED; design <= DESIGN_STRETCHES; design++) {
        for (size_t i = 0; i < ARRAY_COUNT(machines); i++) {
            unsigned alarms = 0;
            for (int trial = 0; trial < TRIALS; trial++)
                alarms += simulate(&machines[i], design, 1, &seed) != 0;
            assert_in_range(alarms, 0, TRIALS / 20);
        }
    }
}

static void a_tenth_more_work_is_found_4_times_in_5(void **state)
{
    (void)state;
    uint64_t seed = 16;
    for (size_t i = 0; i < ARRAY_COUNT(machines); i++) {
        unsigned found = 0;
        for (int trial = 0; trial < TRIALS; trial++)
            found += simulate(&machines[i], DESIGN_PAIRED, 1.1, &seed) & 1;
        assert_in_range(found, TRIALS * 4 / 5, TRIALS);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(runs_hold_their_intervals_and_gates_judge_them),
        cmocka_unit_test(only_the_inexact_intervals_widen_a_gates_error),
        cmocka_unit_test(bad_conditions_name_their_fault),
        cmocka_unit_test(unequal_durations_are_compared_by_the_second),
        cmocka_unit_test(what_one_side_lacks_is_said),
        cmocka_unit_test(a_command_against_itself_gets_any_verdict_once_in_20_at_most),
        cmocka_unit_test(a_tenth_more_work_is_found_4_times_in_5),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
