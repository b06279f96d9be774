#include "compare/statistics.h"

#include <math.h>

#include "base/mem.h"
#include "compare/student.h"

/* Values of one time depend on each other, so they are granted no more than this. */
#define MOST_FREEDOM_APART 4

static int order_numbers(const void *a, const void *b)
{
    return ORDER(*(const double *)a, *(const double *)b);
}

static double *sorted_copy(const sample *values)
{
    double *sorted = mem_copy(values->items, values->count * sizeof *sorted);
    qsort(sorted, values->count, sizeof *sorted, order_numbers);
    return sorted;
}

/* From the first value on, so that equal values give exactly that value. */
static double mean_of(const double *values, size_t count)
{
    double sum = 0;
    for (size_t i = 0; i < count; i++)
        sum += values[i] - values[0];
    return values[0] + sum / (double)count;
}

/* The sum of the products of the two's distances from their means. */
static double products_of(const double *a, const double *b, size_t count)
{
    double a_mean = mean_of(a, count), b_mean = mean_of(b, count), sum = 0;
    for (size_t i = 0; i < count; i++)
        sum += (a[i] - a_mean) * (b[i] - b_mean);
    return sum;
}

struct description statistics_describe(const sample *values)
{
    size_t count = values->count;
    if (!count)
        return (struct description){NAN, NAN, NAN, NAN, NAN};
    double *sorted = sorted_copy(values);
    struct description description = {
        .mean = mean_of(sorted, count),
        .stddev = count > 1 ? sqrt(products_of(sorted, sorted, count) / (double)(count - 1)) : NAN,
        .median = (sorted[(count - 1) / 2] + sorted[count / 2]) / 2,
        .min = sorted[0],
        .max = sorted[count - 1],
    };
    free(sorted);
    return description;
}

static size_t cut_at_each_end(size_t count)
{
    return count < STATISTICS_TRIM_FROM ? 0 : count / 5;
}

double statistics_trimmed_mean(const sample *values)
{
    size_t cut = cut_at_each_end(values->count), kept = values->count - 2 * cut;
    double *sorted = sorted_copy(values), sum = 0;
    for (size_t i = 0; i < kept; i++)
        sum += sorted[cut + i];
    free(sorted);
    return sum / (double)kept;
}

struct trimmed {
    size_t count;
    double level;
    double *winsorized; /* in their first order, with the trimmed ones moved to the nearest kept */
    double divisor;     /* turns their sum of squares into the variance of the level */
    double variance;
    double freedom;
};

static double smallest_gap(const double *sorted, size_t count)
{
    double gap = 0;
    for (size_t i = 1; i < count; i++)
        if (sorted[i] > sorted[i - 1] && (gap == 0 || sorted[i] - sorted[i - 1] < gap))
            gap = sorted[i] - sorted[i - 1];
    return gap;
}

static struct trimmed trim(const struct observed *side, enum design design)
{
    size_t count = side->values.count;
    struct trimmed trimmed = {.count = count, .level = side->level};
    if (!count)
        return trimmed;
    size_t cut = design == DESIGN_STRETCHES ? 0 : cut_at_each_end(count);
    size_t kept = count - 2 * cut;
    double *sorted = sorted_copy(&side->values);
    if (isnan(trimmed.level))
        trimmed.level = mean_of(sorted + cut, kept);
    trimmed.winsorized = mem_zeroed(count, sizeof *trimmed.winsorized);
    for (size_t i = 0; i < count; i++)
        trimmed.winsorized[i] =
            fmin(fmax(side->values.items[i], sorted[cut]), sorted[count - 1 - cut]);
    double step = side->step > 0 ? side->step : smallest_gap(sorted, count);
    free(sorted);
    if (count < 2)
        return trimmed;

    trimmed.freedom = (double)(kept - 1);
    trimmed.divisor = (double)kept * trimmed.freedom;
    /* Counts of 48 and 49 may happen to show no spread, but they are still rounded to a step. */
    double squares = products_of(trimmed.winsorized, trimmed.winsorized, count) +
                     (double)(count - 1) * step * step / 12;
    trimmed.variance = squares / trimmed.divisor;
    if (design != DESIGN_PAIRED) {
        trimmed.variance *= (double)count;
        trimmed.freedom = fmin(trimmed.freedom, MOST_FREEDOM_APART);
    }
    return trimmed;
}

/* Welch and Satterthwaite's. */
static double joint_freedom(const struct trimmed *a, const struct trimmed *b)
{
    double sum = a->variance + b->variance;
    double share = sum > 0 ? a->variance / sum : 0.5;
    return 1 / (share * share / a->freedom + (1 - share) * (1 - share) / b->freedom);
}

/*
 * The ratios r for which the test would let after = r * before pass are those with
 * a r^2 - 2 b r + c <= 0. Where `before` could be 0, they have no upper bound.
 */
static void bound_change(struct change *change, const struct trimmed *before,
                         const struct trimmed *after, double covariance, double t)
{
    double scale = t * t / (before->level * before->level), ratio = after->level / before->level;
    double a = 1 - scale * before->variance, b = ratio - scale * covariance;
    double c = ratio * ratio - scale * after->variance;
    double root = sqrt(fmax(0, b * b - a * c));
    change->low = c > 0 && b + root > 0 ? fmin(c / (b + root), ratio) - 1 : -1;
    change->high = a > 0 ? fmax((b + root) / a, ratio) - 1 : NAN;
}

static void judge(struct change *change, const struct trimmed *before, const struct trimmed *after,
                  enum design design, double risk)
{
    double covariance = 0, freedom = joint_freedom(before, after);
    if (design == DESIGN_PAIRED) {
        covariance =
            products_of(before->winsorized, after->winsorized, after->count) / after->divisor;
        freedom = after->freedom;
    }
    double t = student_critical(risk, freedom), difference = after->level - before->level;
    if (fabs(difference) > t * sqrt(fmax(0, before->variance + after->variance - 2 * covariance)))
        change->direction = difference > 0 ? DIRECTION_HIGHER : DIRECTION_LOWER;
    change->has_spread = true;
    if (before->level > 0 && after->level >= 0)
        bound_change(change, before, after, covariance, t);
}

struct change statistics_compare(const struct observed *before, const struct observed *after,
                                 enum design design, double risk)
{
    struct trimmed first = trim(before, design), second = trim(after, design);
    struct change change = {
        .before = first.level,
        .after = second.level,
        .change = first.level == second.level ? 0
                  : first.level > 0           ? (second.level - first.level) / first.level
                                              : NAN,
        .low = NAN,
        .high = NAN,
    };
    if (first.count > 1 && second.count > 1)
        judge(&change, &first, &second, design, risk);
    free(first.winsorized);
    free(second.winsorized);
    return change;
}

/* The Thue-Morse sequence: AB BA BA AB BA AB AB BA ... */
bool statistics_baseline_is_first(uint64_t pair)
{
    return !__builtin_parityll(pair);
}

const char *direction_word(enum direction direction)
{
    static const char *const words[] = {
        [DIRECTION_NO_EVIDENCE] = "no-evidence",
        [DIRECTION_LOWER] = "lower",
        [DIRECTION_HIGHER] = "higher",
    };
    return words[direction];
}
