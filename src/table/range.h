/* Where the truth behind an inexact value can lie. docs/reference/formulas.md gives the rules. */
#pragma once

#include <math.h>

#include "model/doubts.h"
#include "table/formula.h"

/* Either end may be infinite. */
struct range {
    double low, high;
};

#define RANGE_ANY ((struct range){-INFINITY, INFINITY})

static inline struct range range_point(double number)
{
    return (struct range){number, number};
}

static inline struct range range_including(struct range range, double number)
{
    return (struct range){fmin(range.low, number), fmax(range.high, number)};
}

struct range range_divide(struct range dividend, struct range divisor);

/*
 * Of the formula on the total of `sum`, whose intervals `doubts` has seen. A point for an exact
 * value, and RANGE_ANY where there is none.
 */
struct range range_of_formula(const struct formula *formula, const struct frame *sum,
                              const struct doubts *doubts);
