/* What is described and compared: elapsed time, CPU time, an event or a formula. */
#pragma once

#include "table/formula.h"

enum quantity_kind {
    QUANTITY_ELAPSED,
    QUANTITY_CPU,
    QUANTITY_EVENT,
    QUANTITY_FORMULA,
};

struct quantity {
    enum quantity_kind kind;
    const char *key;  /* "elapsed_ns", "cpu_ns", or the untrusted name of an event or metric */
    const char *unit; /* "ns", "Joules", or NULL */
    bool counted;     /* in whole numbers */
    struct formula *formula;
};

typedef VEC(struct quantity) quantity_list;

/*
 * Both times, the events of either frame, and the run's metrics. `other` may be NULL. The text is
 * borrowed from all three.
 */
quantity_list quantity_list_create(const struct run_info *run, const struct frame *frame,
                                   const struct frame *other);
void quantity_list_free(quantity_list *quantities);

static inline bool quantity_is_time(const struct quantity *quantity)
{
    return quantity->kind == QUANTITY_ELAPSED || quantity->kind == QUANTITY_CPU;
}

struct value quantity_amount(const struct quantity *quantity, const struct frame *frame,
                             const struct row *row);
/* Over the time for which it was measured. */
struct value quantity_rate(const struct quantity *quantity, const struct frame *frame,
                           const struct row *row);

/* How a quantity depends on the length of the measurement. */
enum growth {
    GROWTH_UNKNOWN, /* it is 0 or has no value */
    GROWTH_NONE,    /* a ratio or a level */
    GROWTH_LINEAR,  /* a count: it has a rate */
    GROWTH_OTHER,
};

/* Found by trial, so that it is right for any formula. */
enum growth quantity_growth(const struct quantity *quantity, struct frame *frame);
