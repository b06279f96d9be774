#include "compare/analysis.h"

#include <math.h>

#include "base/mem.h"

void analysis_add(struct analysis *analysis, const struct frame *frame)
{
    analysis->repeats |= frame->run_number > 0;
    series_add(&analysis->series, frame);
}

void analysis_finish(struct analysis *analysis, struct frame *summary, const struct view *view)
{
    struct baseline *baseline = analysis->baseline;
    series_finish(&analysis->series);
    if (analysis->repeats) {
        analysis->runs = mem_zeroed(1, sizeof *analysis->runs);
        runs_build(analysis->runs, analysis->run, &analysis->series);
    }
    if (baseline)
        baseline_finish(baseline);
    if (!baseline || !baseline->summary || !summary)
        return;
    struct sides sides = {
        .before = {&baseline->run, &baseline->series, baseline->summary},
        .after = {analysis->run, &analysis->series, summary},
        .paired = baseline->paired,
    };
    analysis->comparison = mem_zeroed(1, sizeof *analysis->comparison);
    comparison_build(analysis->comparison, &sides, view);
}

static bool is_exact(const struct series *series, const struct formula *formula)
{
    const struct frame *whole = series->whole;
    return formula_evaluate(formula, whole, &whole->total).quality < QUALITY_SCALED;
}

static double plain_mean(const sample *values)
{
    double sum = 0;
    VEC_FOREACH (value, values)
        sum += *value;
    return sum / (double)values->count;
}

/* A run without a value can have been anything, unless all was counted and it divided by zero. */
static struct range range_of_runs(const struct series *series, const struct formula *formula,
                                  double (*mean)(const sample *values))
{
    bool exact = is_exact(series, formula);
    sample lows = {0}, highs = {0};
    for (size_t i = 0; i < series->runs.count; i++) {
        struct range range =
            range_of_formula(formula, series->runs.items[i], &series->run_doubts.items[i]);
        if (exact && range.low != range.high)
            continue;
        vec_push(&lows, range.low);
        vec_push(&highs, range.high);
    }
    struct range range = lows.count ? (struct range){mean(&lows), mean(&highs)} : RANGE_ANY;
    vec_free(&lows);
    vec_free(&highs);
    return range;
}

static struct range range_of_side(const struct comparison *comparison, const struct side *side,
                                  const struct compared *compared, const struct formula *formula)
{
    const struct series *series = side->series;
    if (comparison->basis == BASIS_RUN)
        return range_of_runs(series, formula, statistics_trimmed_mean);
    double seconds = compared->per_second ? (double)series->whole->elapsed_ns / 1e9 : 1;
    return range_divide(range_of_formula(formula, series->whole, &series->doubts),
                        range_point(seconds));
}

/* Errors need not average out over the runs, so they move the ends of the interval as well. */
static struct range range_of_change(const struct comparison *comparison,
                                    const struct compared *compared, const struct formula *formula,
                                    double number)
{
    const struct sides *sides = &comparison->sides;
    if (is_exact(sides->before.series, formula) && is_exact(sides->after.series, formula))
        return range_point(number);
    struct range ratio = range_divide(range_of_side(comparison, &sides->after, compared, formula),
                                      range_of_side(comparison, &sides->before, compared, formula));
    double shift = number - (1 + compared->change.change);
    return range_including((struct range){ratio.low + shift, ratio.high + shift}, number);
}

static struct value get_mean(const struct series *series, const struct quantity *quantity,
                             struct range *range)
{
    struct value mean = runs_describe(series, quantity).mean;
    *range = range_point(mean.number);
    if (value_is_known(mean) && !is_exact(series, quantity->formula))
        *range = range_including(range_of_runs(series, quantity->formula, plain_mean), mean.number);
    return mean;
}

static struct value get_statistic(void *context, enum statistic statistic, const char *text,
                                  struct formula *formula, struct range *range)
{
    const struct analysis *analysis = context;
    struct quantity quantity = {.kind = QUANTITY_FORMULA, .key = text, .formula = formula};
    if (statistic == STATISTIC_MEAN)
        return get_mean(&analysis->series, &quantity, range);
    if (!analysis->comparison)
        return value_none("the baseline was not measured");
    struct compared compared = comparison_judge(analysis->comparison, &quantity);
    double number = statistic == STATISTIC_CHANGE_LOW    ? compared.change.low
                    : statistic == STATISTIC_CHANGE_HIGH ? compared.change.high
                                                         : compared.change.change;
    if (isnan(number))
        return value_none(compared.why ? compared.why : "the baseline is too near 0");
    *range = range_of_change(analysis->comparison, &compared, formula, number);
    return (struct value){number, quality_worse(compared.before.quality, compared.after.quality),
                          NULL};
}

struct statistic_source analysis_statistics(struct analysis *analysis)
{
    return (struct statistic_source){analysis, get_statistic, &analysis->series.doubts};
}

void analysis_free(struct analysis *analysis)
{
    if (analysis->runs)
        runs_free(analysis->runs);
    if (analysis->comparison)
        comparison_free(analysis->comparison);
    free(analysis->runs);
    free(analysis->comparison);
    series_free(&analysis->series);
}
