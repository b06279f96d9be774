#include "table/expectation.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "base/mem.h"
#include "table/formula_code.h"

/* Longer signs come first. */
static const struct comparison {
    const char *sign;
    bool if_less, if_equal, if_greater;
} comparisons[] = {
    {"<=", true, true, false}, {">=", false, true, true}, {"==", false, true, false},
    {"!=", true, false, true}, {"<", true, false, false}, {">", false, false, true},
    {"=", false, true, false},
};

static const char *const statistic_names[] = {
    [STATISTIC_MEAN] = "mean",
    [STATISTIC_CHANGE] = "change",
    [STATISTIC_CHANGE_LOW] = "change_low",
    [STATISTIC_CHANGE_HIGH] = "change_high",
};

struct side {
    char *text;
    struct formula *formula;
    enum statistic statistic;
    char *argument; /* of the statistic */
    bool percent;
    const char *unit; /* of a limit such as 2s or 1GiB: how the other side's name must end */
};

struct expectation {
    struct side sides[2];
    const struct comparison *comparison;
};

static const char *skip_blanks(const char *text)
{
    return text + strspn(text, " \t");
}

static char *copy_trimmed(const char *start, const char *end)
{
    while (end > start && strchr(" \t", end[-1]))
        end--;
    return mem_strndup(start, (size_t)(end - start));
}

static bool is_change(const struct side *side)
{
    return side->statistic >= STATISTIC_CHANGE;
}

/* Moves past "change(", if that is what follows. */
static enum statistic scan_statistic(const char **cursor)
{
    for (enum statistic i = STATISTIC_MEAN; i < ARRAY_COUNT(statistic_names); i++) {
        size_t length = strlen(statistic_names[i]);
        if (strncasecmp(*cursor, statistic_names[i], length) == 0 &&
            *skip_blanks(*cursor + length) == '(') {
            *cursor = skip_blanks(skip_blanks(*cursor + length) + 1);
            return i;
        }
    }
    return STATISTIC_NONE;
}

/* Makes the side of "5%", "+5%" or "-2.5 %", if that is what follows. */
static bool scan_percentage(struct side *side, const char **cursor)
{
    const char *start = *cursor + (**cursor == '+'), *end = start + (*start == '-');
    double number;
    if (!units_scan_number(&end, &number) || *skip_blanks(end) != '%')
        return false;
    char *digits = mem_strndup(start, (size_t)(end - start));
    side->formula = formula_parse(digits, NULL, 0, NULL);
    free(digits);
    side->percent = side->formula != NULL;
    if (side->percent)
        *cursor = skip_blanks(skip_blanks(end) + 1);
    return side->percent;
}

/* Makes the side of "1m30s" or "512MiB", if that is all of it. */
static bool scan_amount(struct side *side, const char **cursor)
{
    const char *end = *cursor + strcspn(*cursor, "<>=!");
    char *text = copy_trimmed(*cursor, end);
    uint64_t amount;
    /* With a bare unit of 0, a plain number is no time. 1M is a million, so sizes need "iB". */
    side->unit = units_parse_time(text, 0, &amount, NULL)                           ? "_ns"
                 : strcasestr(text, "iB") && units_parse_bytes(text, &amount, NULL) ? "_bytes"
                                                                                    : NULL;
    free(text);
    if (!side->unit)
        return false;
    char digits[24];
    snprintf(digits, sizeof digits, "%" PRIu64, amount);
    side->formula = formula_parse(digits, NULL, 0, NULL);
    *cursor = end;
    return true;
}

static bool parse_side(struct side *side, const char **cursor, const struct run_metric *metrics,
                       size_t metric_count, struct error *error)
{
    const char *start = *cursor = skip_blanks(*cursor);
    if (!scan_percentage(side, cursor) && !scan_amount(side, cursor)) {
        side->statistic = scan_statistic(cursor);
        const char *argument = *cursor;
        side->formula = formula_parse_prefix(cursor, metrics, metric_count, error);
        if (!side->formula)
            return false;
        side->argument = copy_trimmed(argument, *cursor);
    }
    if (side->statistic) {
        if (**cursor != ')')
            return error_usage(error, "expected ')' after %s(%.40s",
                               statistic_names[side->statistic], side->argument);
        *cursor = skip_blanks(*cursor + 1);
    }
    side->text = copy_trimmed(start, *cursor);
    return true;
}

/* In "page-faults/s < 1500/s" the limit is a rate, not 1500 divided by the run's length. */
static bool match_rate_limit(struct side *measured, struct side *limit, struct error *error)
{
    const char *basis;
    if (!formula_match_rate_limit(measured->formula, limit->formula, &basis) ||
        (*basis && measured->statistic))
        return error_usage(
            error, "'%.40s' is a rate and '%.40s' is not one of that kind; write the plain number",
            limit->text, measured->text);
    struct strbuf text = {0};
    bool compound = *basis && strpbrk(measured->text, " +");
    strbuf_printf(&text, "%s%s%s%s", compound ? "(" : "", measured->text, compound ? ")" : "",
                  basis);
    free(measured->text);
    measured->text = strbuf_take(&text);
    return true;
}

/* Whether the side is one name with that ending, or its mean. */
static bool is_named(const struct side *side, const char *ending)
{
    size_t length = side->argument ? strlen(side->argument) : 0;
    return length > strlen(ending) && !is_change(side) && !strpbrk(side->argument, " +*/(") &&
           strcasecmp(side->argument + length - strlen(ending), ending) == 0;
}

/* Beside a ratio of the user's own, whether 5% means 5 or 0.05 would be a guess. */
static bool match_unit(const struct side *measured, struct side *limit, struct error *error)
{
    if (limit->unit && !is_named(measured, limit->unit))
        return error_usage(
            error, "'%.40s' goes with one name that ends in %s; elsewhere write the plain number",
            limit->text, limit->unit);
    if (!limit->percent || is_change(measured))
        return true;
    limit->percent = false; /* cpu% is already in percent */
    return is_named(measured, "%") || is_named(measured, "_pct") ||
           error_usage(error,
                       "a percentage goes with a name such as cpu%%, or with a change, as in "
                       "'change(cpu_ns) < 5%%'; elsewhere write the plain number");
}

static bool parse(struct expectation *expectation, const char *at, const struct run_metric *metrics,
                  size_t metric_count, struct error *error)
{
    struct side *sides = expectation->sides;
    if (!parse_side(&sides[0], &at, metrics, metric_count, error))
        return false;
    for (size_t i = 0; i < ARRAY_COUNT(comparisons) && !expectation->comparison; i++)
        if (strncmp(at, comparisons[i].sign, strlen(comparisons[i].sign)) == 0)
            expectation->comparison = &comparisons[i];
    if (!expectation->comparison && sides[0].statistic)
        return error_usage(error, "expected a comparison, as in 'change(page-faults) < 5%%'; any "
                                  "arithmetic goes inside the parentheses");
    if (!expectation->comparison)
        return error_usage(error, "expected a comparison, as in 'page-faults/s < 1500'");
    at += strlen(expectation->comparison->sign);
    if (!parse_side(&sides[1], &at, metrics, metric_count, error))
        return false;
    if (*at)
        return error_usage(error, "unexpected '%.40s'; give each comparison on its own", at);
    if (!match_rate_limit(&sides[0], &sides[1], error) ||
        !match_rate_limit(&sides[1], &sides[0], error))
        return false;
    if (formula_is_constant(sides[0].formula) && formula_is_constant(sides[1].formula))
        return error_usage(error, "it compares nothing that is measured");
    return match_unit(&sides[0], &sides[1], error) && match_unit(&sides[1], &sides[0], error);
}

struct expectation *expectation_parse(const char *text, const struct run_metric *metrics,
                                      size_t metric_count, struct error *error)
{
    struct expectation *expectation = mem_zeroed(1, sizeof *expectation);
    if (parse(expectation, text, metrics, metric_count, error))
        return expectation;
    error_prefix(error, "condition '%.80s'", text);
    expectation_destroy(expectation);
    return NULL;
}

void expectation_destroy(struct expectation *expectation)
{
    if (!expectation)
        return;
    for (size_t i = 0; i < ARRAY_COUNT(expectation->sides); i++) {
        free(expectation->sides[i].text);
        free(expectation->sides[i].argument);
        formula_destroy(expectation->sides[i].formula);
    }
    free(expectation);
}

void expectation_list_events(const struct expectation *expectation, struct strbuf *events)
{
    formula_list_events(expectation->sides[0].formula, events);
    formula_list_events(expectation->sides[1].formula, events);
}

field_set expectation_fields(const struct expectation *expectation)
{
    return fields_union(formula_fields(expectation->sides[0].formula),
                        formula_fields(expectation->sides[1].formula));
}

bool expectation_needs_baseline(const struct expectation *expectation)
{
    return is_change(&expectation->sides[0]) || is_change(&expectation->sides[1]);
}

/* Its memory and descriptors read 0 then, which would pass any limit. */
static bool target_has_ended(const struct frame *summary)
{
    VEC_FOREACH (task, &summary->tasks)
        if (!task->info.process_exited && !task->info.relabelled)
            return false;
    return !row_get(summary, &summary->total, FIELD_RSS_BYTES).value;
}

static struct range range_of_summary(const struct formula *formula, const struct frame *summary,
                                     const struct statistic_source *source)
{
    if (source)
        return range_of_formula(formula, summary, source->doubts);
    struct doubts doubts = {0};
    doubts_add(&doubts, summary);
    struct range range = range_of_formula(formula, summary, &doubts);
    doubts_free(&doubts);
    return range;
}

static struct value evaluate(const struct side *side, const struct frame *summary,
                             const struct statistic_source *source, struct range *range)
{
    if (!summary || !summary->elapsed_ns)
        return value_none("nothing was measured");
    if (fields_overlap(formula_fields(side->formula),
                       fields_union(FIELDS_RSS, FIELDS(FIELD_FDS, FIELD_FD_PCT))) &&
        target_has_ended(summary))
        return value_none("no process was left at the end; end the run first, with --duration");
    if (side->statistic)
        return source ? source->get(source->context, side->statistic, side->argument, side->formula,
                                    range)
                      : value_none("there are no runs to take it from");
    struct value value = formula_evaluate(side->formula, summary, &summary->total);
    value.number /= side->percent ? 100 : 1;
    *range = side->percent ? range_point(value.number)
                           : range_of_summary(side->formula, summary, source);
    return value;
}

static enum verdict compare(const struct comparison *comparison, const struct value values[2],
                            const struct range ranges[2])
{
    if (!value_is_known(values[0]) || !value_is_known(values[1]))
        return VERDICT_UNKNOWN;
    bool possible[2] = {0}; /* that it fails, and that it holds */
    possible[comparison->if_less] |= ranges[0].low < ranges[1].high;
    possible[comparison->if_greater] |= ranges[0].high > ranges[1].low;
    possible[comparison->if_equal] |=
        ranges[0].low <= ranges[1].high && ranges[0].high >= ranges[1].low;
    return possible[true] == possible[false] ? VERDICT_UNKNOWN
           : possible[true]                  ? VERDICT_HOLDS
                                             : VERDICT_FAILS;
}

/* Six digits, or as many more as it takes to tell the two sides apart. */
static int digits_for(const struct value values[2])
{
    double size = fmax(fabs(values[0].number), fabs(values[1].number));
    double gap = fabs(values[0].number - values[1].number);
    double digits = fmax(6, ceil(log10(size + 1)));
    return (int)fmin(17, gap > 0 ? fmax(digits, ceil(log10(size / gap)) + 2) : digits);
}

static void describe_number(struct strbuf *report, const struct side *side, double number,
                            int digits)
{
    if (is_change(side))
        strbuf_printf(report, "%+.*g%%", digits > 6 ? digits : 4, 100 * number);
    else
        strbuf_printf(report, "%.*g", digits, number);
}

static void describe_range(struct strbuf *report, const struct side *side, struct range range,
                           int digits)
{
    if (isinf(range.low) && isinf(range.high)) {
        strbuf_puts(report, ", and could be anything");
        return;
    }
    strbuf_puts(report, ", and could be ");
    describe_number(report, side, isinf(range.low) ? range.high : range.low, digits);
    strbuf_puts(report, isinf(range.low) ? " or less" : isinf(range.high) ? " or more" : " to ");
    if (!isinf(range.low) && !isinf(range.high))
        describe_number(report, side, range.high, digits);
}

static void describe(struct strbuf *report, const struct side *side, struct value value, int digits)
{
    if (!value_is_known(value)) {
        strbuf_printf(report, "%s has no value: %s", side->text, value.why);
        return;
    }
    strbuf_printf(report, "measured %s = %s", side->text, value_mark(value.quality));
    describe_number(report, side, value.number, digits);
    if (value.quality != QUALITY_EXACT)
        strbuf_printf(report, ", %s", quality_word(value.quality));
}

enum verdict expectation_judge(const struct expectation *expectation, const struct frame *summary,
                               struct strbuf *report)
{
    return expectation_judge_with(expectation, summary, NULL, report);
}

enum verdict expectation_judge_with(const struct expectation *expectation,
                                    const struct frame *summary,
                                    const struct statistic_source *source, struct strbuf *report)
{
    static const char *const words[] = {
        [VERDICT_HOLDS] = "ok",
        [VERDICT_FAILS] = "FAILED",
        [VERDICT_UNKNOWN] = "CANNOT JUDGE",
    };
    const struct side *sides = expectation->sides;
    struct value values[2];
    struct range ranges[2] = {0};
    for (size_t i = 0; i < 2; i++)
        values[i] = evaluate(&sides[i], summary, source, &ranges[i]);
    enum verdict verdict = compare(expectation->comparison, values, ranges);

    strbuf_printf(report, "%s: expected %s %s %s", words[verdict], sides[0].text,
                  expectation->comparison->sign, sides[1].text);
    for (size_t i = 0; i < 2; i++) {
        if (formula_is_constant(sides[i].formula) && (!summary || value_is_known(values[i])))
            continue;
        strbuf_puts(report, "; ");
        describe(report, &sides[i], values[i], digits_for(values));
        if (summary && summary->run_number > 1 && !sides[i].statistic && value_is_known(values[i]))
            strbuf_printf(report, " over all %" PRIu64 " runs", summary->run_number);
        if (verdict == VERDICT_UNKNOWN && value_is_known(values[i]) &&
            ranges[i].low != ranges[i].high)
            describe_range(report, &sides[i], ranges[i], digits_for(values));
    }
    return verdict;
}
