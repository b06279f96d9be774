#include "table/range.h"

#include "model/histogram.h"
#include "table/formula_code.h"

/* No source gives an estimate that could be further off. */
#define ESTIMATE_FACTOR 2
/* Time under a hundredth of the run is within what any figure may be off by. */
#define NEGLIGIBLE_SHARE 100
/* The longest scheduler tick, by which system time moves. */
#define TICK_NS (10 * NS_PER_MS)

/* Zero times infinity is zero: an infinite end only says that no limit is known. */
static double product(double a, double b)
{
    return a == 0 || b == 0 ? 0 : a * b;
}

static struct range multiply(struct range a, struct range b)
{
    struct range range = range_point(product(a.low, b.low));
    range = range_including(range, product(a.low, b.high));
    range = range_including(range, product(a.high, b.low));
    return range_including(range, product(a.high, b.high));
}

static struct range times(struct range range, double factor)
{
    return multiply(range, range_point(factor));
}

struct range range_divide(struct range dividend, struct range divisor)
{
    if (divisor.low <= 0 && divisor.high >= 0 && (divisor.low < 0 || divisor.high == 0))
        return RANGE_ANY;
    return multiply(
        dividend, (struct range){1 / divisor.high, divisor.low == 0 ? INFINITY : 1 / divisor.low});
}

/* For a value of which it is not known how much is exact. An estimate of 0 has no upper end. */
static struct range wholly_estimated(struct value value)
{
    if (value.quality < QUALITY_SCALED)
        return range_point(value.number);
    return (struct range){value.number / ESTIMATE_FACTOR,
                          value.number > 0 ? value.number * ESTIMATE_FACTOR : INFINITY};
}

/* Of a count over all of the sum's time, though it may have been measured for less. */
static struct range of_count(const struct frame *sum, struct cell count, struct doubt doubt,
                             uint64_t measured_ns)
{
    uint64_t negligible_ns = sum->elapsed_ns / NEGLIGIBLE_SHARE;
    uint64_t missed_ns = u64_max(doubt.missed_ns, u64_excess(sum->elapsed_ns, measured_ns));
    if (count.quality < QUALITY_SCALED && !missed_ns)
        return range_point((double)count.value);
    if (!doubt.amount && !doubt.ns && !missed_ns) /* the sum itself made it an estimate */
        doubt = (struct doubt){count.value, sum->elapsed_ns, 0};
    double guessed = (double)u64_min(doubt.amount, count.value);
    double exact = (double)count.value - guessed;
    uint64_t inexact_ns = u64_sum(doubt.ns, missed_ns);
    uint64_t exact_ns = u64_excess(sum->elapsed_ns, inexact_ns);
    /* An interval that saw little may have missed as much as the others saw. */
    double usual = exact_ns ? exact * (double)inexact_ns / (double)exact_ns : 0;
    bool open = missed_ns > negligible_ns || (!count.value && inexact_ns > negligible_ns);
    return (struct range){exact + guessed / ESTIMATE_FACTOR,
                          open ? INFINITY : exact + ESTIMATE_FACTOR * fmax(guessed, usual)};
}

static struct range of_cpu_time(const struct frame *sum, const struct doubts *doubts)
{
    return of_count(sum, sum->total.cpu_ns, doubts_of_cpu_time(doubts), sum->elapsed_ns);
}

static struct range of_event(const struct formula *formula, const struct step *step,
                             const struct frame *sum, const struct doubts *doubts)
{
    size_t index = (size_t)frame_find_event(sum, formula->events.items[step->event].name);
    const struct frame_event *event = &sum->events[index];
    if (event->level)
        return wholly_estimated(formula_operand(formula, step, sum, &sum->total));
    struct range range = of_count(sum, sum->total.counts[index],
                                  doubts_of_event(doubts, event->name), event->measured_ns);
    double idle = formula->uses_cpu_time ? (double)sum->idle.counts[index].value : 0;
    return times((struct range){fmax(range.low - idle, 0), fmax(range.high - idle, 0)},
                 event->scale);
}

/* In the field's unit, over all of the sum's time. */
static struct range of_amount(struct reading reading, const struct frame *sum,
                              const struct doubts *doubts)
{
    enum field_id id = reading.field;
    reading.form = READING_AMOUNT;
    struct value value = reading_value(reading, sum, &sum->total);
    uint64_t measured_ns = frame_field_ns(sum, id);
    if (value.quality < QUALITY_SCALED)
        return range_point(value.number);
    /* With every thread seen, memory is inexact only by pages that count twice or have gone. */
    if (field_table[id].overlaps &&
        row_get(sum, &sum->total, FIELD_THREADS).quality == QUALITY_EXACT)
        return range_including(range_point(0), value.number);
    if (field_table[id].kind ==
        FIELD_CHANGE) /* the errors of two levels, which may be far larger */
        return RANGE_ANY;
    if (field_table[id].kind != FIELD_COUNTER) {
        struct range range = wholly_estimated(value);
        range.low = field_table[id].overlaps ? 0 : range.low;
        if (!fields_have(fields_of_moment(), id) &&
            sum->elapsed_ns - measured_ns > sum->elapsed_ns / NEGLIGIBLE_SHARE)
            range.high = INFINITY;
        return range;
    }
    struct cell count = field_table[id].owner == OWNER_MACHINE ? frame_get_machine(sum, id)
                                                               : row_get(sum, &sum->total, id);
    struct doubt doubt = doubts_of_field(doubts, id);
    struct range range = of_count(sum, count, doubt, measured_ns);
    if (field_table[id].from_ticks) {
        double high = count.value || doubt.missed_ns ? range.high : 0;
        range.low = fmax(range.low - TICK_NS, 0);
        range.high = fmin(high + TICK_NS, of_cpu_time(sum, doubts).high);
    }
    return times(range, 1.0 / field_divisor(id));
}

static struct range of_percentile(struct reading reading, const struct frame *sum,
                                  const struct doubts *doubts)
{
    struct percentile found = reading_percentile(reading, sum, &sum->total);
    struct range range = {(double)found.least_ns, (double)found.most_ns};
    if (row_get(sum, &sum->total, reading.field).quality < QUALITY_SCALED)
        return range;
    /* The durations that were missed may be the longest. */
    struct reading longest = {.field = field_table[reading.field].base};
    return (struct range){range.low / ESTIMATE_FACTOR, of_amount(longest, sum, doubts).high};
}

static struct range of_reading(struct reading reading, const struct frame *sum,
                               const struct doubts *doubts)
{
    const struct field *field = &field_table[reading.field];
    if (reading.form == READING_PERCENTILE)
        return of_percentile(reading, sum, doubts);
    struct range amount = of_amount(reading, sum, doubts);
    if (reading.form == READING_AMOUNT)
        return amount;
    if (reading.form == READING_PERCENT && field->shown == SHOWN_PERCENT_OF_BASE) {
        struct range base = of_amount((struct reading){.field = field->base}, sum, doubts);
        base = (struct range){fmax(base.low, 1), fmax(base.high, 1)};
        return times(range_divide(amount, base), 100);
    }
    double unit = reading.form == READING_PERCENT ? 100 : (double)NS_PER_S;
    return times(amount, unit / (double)sum->elapsed_ns);
}

static struct range of_operand(const struct formula *formula, const struct step *step,
                               const struct frame *sum, const struct doubts *doubts)
{
    struct value value = formula_operand(formula, step, sum, &sum->total);
    if (value.quality < QUALITY_SCALED)
        return range_point(value.number);
    switch (step->operation) {
    case PUSH_EVENT:
        return of_event(formula, step, sum, doubts);
    case PUSH_CPU_TIME:
        return times(of_cpu_time(sum, doubts), 1 / step->number);
    case PUSH_CPU_PERCENT:
        return times(of_cpu_time(sum, doubts), 100 / (double)sum->elapsed_ns);
    default:
        return step->reading.of_kind
                   ? wholly_estimated(value)
                   : of_reading(reading_resolve(step->reading, sum, &sum->total), sum, doubts);
    }
}

static struct range apply(enum operation operation, struct range a, struct range b)
{
    return operation == APPLY_ADD        ? (struct range){a.low + b.low, a.high + b.high}
           : operation == APPLY_SUBTRACT ? (struct range){a.low - b.high, a.high - b.low}
           : operation == APPLY_MULTIPLY ? multiply(a, b)
                                         : range_divide(a, b);
}

static double percent_beside(double part, double others)
{
    return part <= 0 ? 0 : isinf(part) ? 100 : 100 * part / (part + fmax(others, 0));
}

/* A part that is surely below 0 shows by how much the counts contradict each other. */
static struct range share(const struct range *parts, size_t count)
{
    struct range others = {0};
    double contradiction = 0;
    for (size_t i = 0; i < count; i++) {
        contradiction = fmax(contradiction, -parts[i].high);
        others.low += i ? fmax(parts[i].low, 0) : 0;
        others.high += i ? fmax(parts[i].high, 0) : 0;
    }
    return (struct range){
        percent_beside(parts[0].low - contradiction, others.high + contradiction),
        percent_beside(parts[0].high + contradiction, others.low - contradiction)};
}

struct range range_of_formula(const struct formula *formula, const struct frame *sum,
                              const struct doubts *doubts)
{
    struct value value = formula_evaluate(formula, sum, &sum->total);
    if (!value_is_known(value) || !sum->elapsed_ns)
        return RANGE_ANY;
    if (value.quality < QUALITY_SCALED)
        return range_point(value.number);
    struct range stack[FORMULA_STEP_LIMIT];
    size_t height = 0;
    stack[0] = RANGE_ANY;
    VEC_FOREACH (step, &formula->steps) {
        if (step->operation < APPLY_ADD) {
            stack[height++] = of_operand(formula, step, sum, doubts);
        } else if (step->operation == APPLY_SHARE && height >= (size_t)step->number) {
            height -= (size_t)step->number - 1;
            stack[height - 1] = share(&stack[height - 1], (size_t)step->number);
        } else if (height >= 2) {
            height--;
            stack[height - 1] = apply(step->operation, stack[height - 1], stack[height]);
        }
    }
    return isnan(stack[0].low) || isnan(stack[0].high) ? RANGE_ANY
                                                       : range_including(stack[0], value.number);
}
