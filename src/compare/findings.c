#include "compare/findings.h"

#include <math.h>

#include "base/mem.h"

void findings_add(struct findings *findings, const struct frame *frame)
{
    findings->repeats |= frame->run_number > 0;
    series_add(&findings->series, frame);
}

void findings_finish(struct findings *findings, struct frame *summary, const struct view *view)
{
    struct baseline *baseline = findings->baseline;
    series_finish(&findings->series);
    if (findings->repeats) {
        findings->runs = mem_zeroed(1, sizeof *findings->runs);
        runs_build(findings->runs, findings->run, &findings->series);
    }
    if (baseline)
        baseline_finish(baseline);
    if (!baseline || !baseline->summary || !summary)
        return;
    struct sides sides = {
        .before = {&baseline->run, &baseline->series, baseline->summary},
        .after = {findings->run, &findings->series, summary},
        .paired = baseline->paired,
    };
    findings->comparison = mem_zeroed(1, sizeof *findings->comparison);
    comparison_build(findings->comparison, &sides, view);
}

static struct value get_statistic(void *context, enum statistic statistic, const char *text,
                                  struct formula *formula)
{
    const struct findings *findings = context;
    struct quantity quantity = {.kind = QUANTITY_FORMULA, .key = text, .formula = formula};
    if (statistic == STATISTIC_MEAN)
        return runs_describe(&findings->series, &quantity).mean;
    if (!findings->comparison)
        return value_none("the baseline was not measured");
    struct compared compared = comparison_judge(findings->comparison, &quantity);
    double number = statistic == STATISTIC_CHANGE_LOW    ? compared.change.low
                    : statistic == STATISTIC_CHANGE_HIGH ? compared.change.high
                                                         : compared.change.change;
    if (isnan(number))
        return value_none(compared.why ? compared.why : "the baseline is too near 0");
    return (struct value){number, quality_worse(compared.before.quality, compared.after.quality),
                          NULL};
}

struct statistic_source findings_statistics(struct findings *findings)
{
    return (struct statistic_source){findings, get_statistic};
}

void findings_free(struct findings *findings)
{
    if (findings->runs)
        runs_free(findings->runs);
    if (findings->comparison)
        comparison_free(findings->comparison);
    free(findings->runs);
    free(findings->comparison);
    series_free(&findings->series);
}
