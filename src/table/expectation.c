#include "table/expectation.h"

#include <math.h>
#include <string.h>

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

struct side {
    char *text;
    struct formula *formula;
};

struct expectation {
    struct side sides[2];
    const struct comparison *comparison;
};

static bool parse_side(struct side *side, const char **cursor, const struct run_metric *metrics,
                       size_t metric_count, struct error *error)
{
    const char *start = *cursor + strspn(*cursor, " \t");
    side->formula = formula_parse_prefix(cursor, metrics, metric_count, error);
    if (!side->formula)
        return false;
    size_t length = (size_t)(*cursor - start);
    while (strchr(" \t", start[length - 1]))
        length--;
    side->text = mem_strndup(start, length);
    return true;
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
    if (!expectation->comparison)
        return error_usage(error, "expected a comparison, as in 'page-faults/s < 1500'");
    at += strlen(expectation->comparison->sign);
    if (!parse_side(&sides[1], &at, metrics, metric_count, error))
        return false;
    if (*at)
        return error_usage(error, "unexpected '%.40s'; give each comparison on its own", at);
    if (formula_is_constant(sides[0].formula) && formula_is_constant(sides[1].formula))
        return error_usage(error, "it compares nothing that is measured");
    return true;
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
        formula_destroy(expectation->sides[i].formula);
    }
    free(expectation);
}

void expectation_list_events(const struct expectation *expectation, struct strbuf *events)
{
    formula_list_events(expectation->sides[0].formula, events);
    formula_list_events(expectation->sides[1].formula, events);
}

static enum verdict compare(const struct comparison *comparison, const struct value values[2])
{
    if (!value_is_known(values[0]) || !value_is_known(values[1]))
        return VERDICT_UNKNOWN;
    bool holds = values[0].number < values[1].number   ? comparison->if_less
                 : values[0].number > values[1].number ? comparison->if_greater
                                                       : comparison->if_equal;
    return holds ? VERDICT_HOLDS : VERDICT_FAILS;
}

/* Six digits, or as many more as it takes to tell the two sides apart. */
static int digits_for(const struct value values[2])
{
    double size = fmax(fabs(values[0].number), fabs(values[1].number));
    double gap = fabs(values[0].number - values[1].number);
    double digits = fmax(6, ceil(log10(size + 1)));
    return (int)fmin(17, gap > 0 ? fmax(digits, ceil(log10(size / gap)) + 2) : digits);
}

static void describe(struct strbuf *report, const struct side *side, struct value value, int digits)
{
    if (!value_is_known(value)) {
        strbuf_printf(report, "%s has no value: %s", side->text, value.why);
        return;
    }
    strbuf_printf(report, "measured %s = %s%.*g", side->text, value_mark(value.quality), digits,
                  value.number);
    if (value.quality != QUALITY_EXACT)
        strbuf_printf(report, ", %s", quality_word(value.quality));
}

enum verdict expectation_judge(const struct expectation *expectation, const struct frame *summary,
                               struct strbuf *report)
{
    static const char *const words[] = {
        [VERDICT_HOLDS] = "ok",
        [VERDICT_FAILS] = "FAILED",
        [VERDICT_UNKNOWN] = "CANNOT JUDGE",
    };
    const struct side *sides = expectation->sides;
    struct value values[2];
    for (size_t i = 0; i < 2; i++)
        values[i] = summary && summary->elapsed_ns
                        ? formula_evaluate(sides[i].formula, summary, &summary->total)
                        : value_none("nothing was measured");
    enum verdict verdict = compare(expectation->comparison, values);

    strbuf_printf(report, "%s: expected %s %s %s", words[verdict], sides[0].text,
                  expectation->comparison->sign, sides[1].text);
    for (size_t i = 0; i < 2; i++) {
        if (formula_is_constant(sides[i].formula) && (!summary || value_is_known(values[i])))
            continue;
        strbuf_puts(report, "; ");
        describe(report, &sides[i], values[i], digits_for(values));
    }
    return verdict;
}
