#include "compare/quantity.h"

#include <math.h>
#include <strings.h>

#include "compare/series.h"
#include "table/metric.h"

static bool has_key(const quantity_list *quantities, const char *key)
{
    VEC_FOREACH (quantity, quantities)
        if (strcasecmp(quantity->key, key) == 0)
            return true;
    return false;
}

static void add_events(quantity_list *quantities, const struct frame *frame)
{
    for (size_t i = 0; frame && i < frame->event_count; i++) {
        const struct frame_event *event = &frame->events[i];
        if (!has_key(quantities, event->name))
            vec_push(quantities, (struct quantity){.kind = QUANTITY_EVENT,
                                                   .key = event->name,
                                                   .unit = event->unit,
                                                   .counted = event->scale == 1 && !event->level});
    }
}

static void add_formula(quantity_list *quantities, const char *name, struct formula *formula,
                        bool wanted)
{
    if (formula && wanted && !has_key(quantities, name))
        vec_push(quantities,
                 (struct quantity){.kind = QUANTITY_FORMULA, .key = name, .formula = formula});
    else
        formula_destroy(formula);
}

quantity_list quantity_list_create(const struct run_info *run, const struct frame *frame,
                                   const struct frame *other)
{
    quantity_list quantities = {0};
    vec_push(&quantities, (struct quantity){QUANTITY_ELAPSED, "elapsed_ns", "ns", true, NULL});
    vec_push(&quantities, (struct quantity){QUANTITY_CPU, "cpu_ns", "ns", true, NULL});
    add_events(&quantities, frame);
    add_events(&quantities, other);
    const struct run_metric *metrics = run->metrics.items;
    for (size_t i = 0; i < run->metrics.count; i++)
        add_formula(&quantities, metrics[i].name,
                    formula_parse(metrics[i].formula, metrics, i, NULL), true);
    for (const struct run_metric *builtin = metric_builtins; builtin->name; builtin++) {
        struct formula *formula = formula_parse(builtin->formula, NULL, 0, NULL);
        add_formula(&quantities, builtin->name, formula,
                    formula && frame && formula_is_countable(formula, frame));
    }
    return quantities;
}

void quantity_list_free(quantity_list *quantities)
{
    VEC_FOREACH (quantity, quantities)
        formula_destroy(quantity->formula);
    vec_free(quantities);
}

struct value quantity_amount(const struct quantity *quantity, const struct frame *frame,
                             const struct row *row)
{
    if (quantity->kind == QUANTITY_ELAPSED)
        return (struct value){.number = (double)frame->elapsed_ns};
    if (quantity->kind == QUANTITY_CPU)
        return value_of_cell(row->cpu_ns);
    if (quantity->kind == QUANTITY_FORMULA)
        return formula_evaluate(quantity->formula, frame, row);
    int event = frame_find_event(frame, quantity->key);
    return event < 0 ? value_none("not among the events") : value_total(frame, row, (size_t)event);
}

struct value quantity_rate(const struct quantity *quantity, const struct frame *frame,
                           const struct row *row)
{
    int event = quantity->kind == QUANTITY_EVENT ? frame_find_event(frame, quantity->key) : -1;
    if (event >= 0)
        return value_rate(frame, row, (size_t)event);
    if (!frame->elapsed_ns)
        return value_none("there is no time to divide by");
    struct value value = quantity_amount(quantity, frame, row);
    value.number = value.number * 1e9 / (double)frame->elapsed_ns;
    return value;
}

enum growth quantity_growth(const struct quantity *quantity, struct frame *frame)
{
    int event = quantity->kind == QUANTITY_EVENT ? frame_find_event(frame, quantity->key) : -1;
    if (event >= 0 && frame->events[event].level)
        return GROWTH_NONE;
    if (event >= 0 || quantity_is_time(quantity))
        return GROWTH_LINEAR;
    double once = quantity_amount(quantity, frame, &frame->total).number;
    if (once == 0)
        return GROWTH_UNKNOWN;
    struct frame *doubled = series_join((struct frame *[]){frame, frame}, 2);
    double factor = quantity_amount(quantity, doubled, &doubled->total).number / once;
    frame_release(doubled);
    return fabs(factor - 1) < 1e-6   ? GROWTH_NONE
           : fabs(factor - 2) < 1e-6 ? GROWTH_LINEAR
                                     : GROWTH_OTHER;
}
