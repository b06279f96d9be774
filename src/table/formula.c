#include "table/formula.h"

#include <math.h>

#include "table/formula_code.h"

const struct run_metric metric_builtins[] = {
    {"GHz", "cycles / cpu_ns"},
    {"IPC", "instructions / cycles"},
    {0},
};

void formula_destroy(struct formula *formula)
{
    if (!formula)
        return;
    vec_free(&formula->steps);
    vec_free(&formula->events);
    arena_free(&formula->arena);
    free(formula);
}

void formula_list_events(const struct formula *formula, struct strbuf *events)
{
    event_set listed = 0;
    VEC_FOREACH (event, &formula->events) {
        if (event->ratio & listed)
            continue;
        listed |= event->ratio;
        bool group = __builtin_popcountll(event->ratio) > 1;
        strbuf_printf(events, "%s%s%s", events->length ? "," : "", group ? "{" : "", event->name);
        VEC_FOREACH (other, &formula->events)
            if (other != event && other->ratio == event->ratio)
                strbuf_printf(events, ",%s", other->name);
        strbuf_puts(events, group ? "}" : "");
    }
}

field_set formula_fields(const struct formula *formula)
{
    field_set fields = FIELDS_NONE;
    VEC_FOREACH (step, &formula->steps)
        if (step->operation == PUSH_READING)
            fields = fields_union(fields, reading_fields(step->reading));
        else if (step->operation == PUSH_FAULT_COUNT)
            fields = fields_union(fields, fields_without(FIELDS_DEFAULT, FIELDS(FIELD_COMMAND)));
    return fields;
}

bool formula_is_countable(const struct formula *formula, const struct frame *frame)
{
    VEC_FOREACH (event, &formula->events) {
        int index = frame_find_event(frame, event->name);
        if (index < 0 || !quality_has_value(frame->events[index].state))
            return false;
    }
    return true;
}

bool formula_is_constant(const struct formula *formula)
{
    VEC_FOREACH (step, &formula->steps)
        if (step->operation != PUSH_NUMBER && step->operation < APPLY_ADD)
            return false;
    return true;
}

static bool is_second(const struct step *step)
{
    return (step->operation == PUSH_ELAPSED_TIME || step->operation == PUSH_CPU_TIME) &&
           step->number == 1e9;
}

static bool has_operation(const struct formula *formula, enum operation operation)
{
    VEC_FOREACH (step, &formula->steps)
        if (step->operation == operation)
            return true;
    return false;
}

/* Makes "1500/s" the plain 1500, and gives the step for its second. */
static bool strip_rate(struct formula *formula, struct step *second)
{
    size_t count = formula->steps.count;
    if (count < 3 || formula->steps.items[count - 1].operation != APPLY_DIVIDE)
        return false;
    *second = formula->steps.items[count - 2];
    formula->steps.count -= 2;
    if (is_second(second) && formula_is_constant(formula))
        return true;
    formula->steps.count = count;
    return false;
}

bool formula_match_rate_limit(struct formula *measured, struct formula *limit, const char **basis)
{
    *basis = "";
    struct step second, other;
    if (!strip_rate(limit, &second) || strip_rate(measured, &other) ||
        formula_is_constant(measured))
        return true;
    if (has_operation(measured, second.operation))
        return true;
    VEC_FOREACH (step, &measured->steps)
        if (step->operation == PUSH_READING && !reading_grows_with_time(step->reading))
            return false;
    bool on_cpu = second.operation == PUSH_CPU_TIME;
    if (has_operation(measured, on_cpu ? PUSH_ELAPSED_TIME : PUSH_CPU_TIME) ||
        has_operation(measured, PUSH_CPU_PERCENT) || measured->steps.count + 2 > FORMULA_STEP_LIMIT)
        return false;
    vec_push(&measured->steps, second);
    vec_push(&measured->steps, (struct step){.operation = APPLY_DIVIDE});
    measured->uses_cpu_time |= on_cpu;
    *basis = on_cpu ? "/cpu-s" : "/s";
    return true;
}

/* Operands must cover the same time, so an event that was counted for part of it is stretched. */
static struct value event_operand(const struct formula *formula, const char *name,
                                  const struct frame *frame, const struct row *row)
{
    int index = frame_find_event(frame, name);
    if (index < 0)
        return value_none("one of its events is not being counted");
    const struct frame_event *event = &frame->events[index];
    struct value value = formula->uses_cpu_time ? value_busy_total(frame, row, (size_t)index)
                                                : value_total(frame, row, (size_t)index);
    if (value_is_known(value) && !event->level && event->measured_ns &&
        event->measured_ns < frame->elapsed_ns) {
        value.number *= (double)frame->elapsed_ns / (double)event->measured_ns;
        value.quality = quality_worse(value.quality, QUALITY_ESTIMATED);
    }
    return value;
}

/* Likewise for a field. */
static struct value reading_operand(struct reading reading, const struct frame *frame,
                                    const struct row *row)
{
    struct value value = reading_value(reading, frame, row);
    uint64_t measured_ns = frame_field_ns(frame, reading.field);
    if (reading_grows_with_time(reading) && measured_ns && measured_ns < frame->elapsed_ns)
        value.number *= (double)frame->elapsed_ns / (double)measured_ns;
    return value;
}

struct value formula_operand(const struct formula *formula, const struct step *step,
                             const struct frame *frame, const struct row *row)
{
    switch (step->operation) {
    case PUSH_EVENT:
        return event_operand(formula, formula->events.items[step->event].name, frame, row);
    case PUSH_CPU_TIME: {
        struct value time = value_of_cell(row->cpu_ns);
        time.number /= step->number;
        return time;
    }
    case PUSH_ELAPSED_TIME:
        return (struct value){.number = (double)frame->elapsed_ns / step->number};
    case PUSH_READING:
        return reading_operand(step->reading, frame, row);
    case PUSH_FAULT_COUNT:
        return frame->faults.known && frame->interval_count
                   ? (struct value){.number = frame->faults.count}
                   : value_none("nothing was looked for in this span");
    case PUSH_CPU_PERCENT:
        return value_percent(frame, row->cpu_ns);
    default:
        return (struct value){.number = step->number};
    }
}

static struct value apply(enum operation operation, struct value left, struct value right)
{
    struct value result = left.quality >= right.quality ? left : right;
    if (!value_is_known(result))
        return result;
    if (operation == APPLY_DIVIDE && right.number == 0)
        return value_none("division by zero");
    result.number = operation == APPLY_ADD        ? left.number + right.number
                    : operation == APPLY_SUBTRACT ? left.number - right.number
                    : operation == APPLY_MULTIPLY ? left.number * right.number
                                                  : left.number / right.number;
    if (result.number == 0)
        result.number = 0; /* never "-0" */
    return isfinite(result.number) ? result : value_none("the result is too large");
}

/* The first part as a percentage of all. A part that is a difference may be a little below 0. */
static struct value share(const struct value *parts, size_t count)
{
    const double tolerance = 0.05;
    struct value result = parts[0];
    double whole = 0, least = 0;
    for (size_t i = 0; i < count; i++) {
        result = parts[i].quality > result.quality ? parts[i] : result;
        whole += fmax(parts[i].number, 0);
        least = fmin(least, parts[i].number);
    }
    if (!value_is_known(result))
        return result;
    if (least < -tolerance * whole)
        return value_none("invalid: its parts do not add up");
    if (whole == 0 || !isfinite(whole))
        return value_none(whole == 0 ? "division by zero" : "the result is too large");
    result.number = fmax(parts[0].number, 0) / whole * 100;
    if (least < -0.01 * whole)
        result.quality = quality_worse(result.quality, QUALITY_ESTIMATED);
    return result;
}

/* The time over which an operand was summed, or 0 for one that does not grow with time. */
static uint64_t span_ns(const struct formula *formula, const struct step *step,
                        const struct frame *frame)
{
    if (step->operation == PUSH_EVENT) {
        int index = frame_find_event(frame, formula->events.items[step->event].name);
        return index < 0 || frame->events[index].level ? 0 : frame->events[index].measured_ns;
    }
    if (step->operation == PUSH_READING)
        return reading_grows_with_time(step->reading) ? frame_field_ns(frame, step->reading.field)
                                                      : 0;
    bool is_time = step->operation == PUSH_CPU_TIME || step->operation == PUSH_ELAPSED_TIME;
    return is_time ? frame->elapsed_ns : 0;
}

/* With `doubled`, as if the frame had gone on for as long again. */
static struct value evaluate(const struct formula *formula, const struct frame *frame,
                             const struct row *row, bool doubled)
{
    struct value stack[FORMULA_STEP_LIMIT];
    size_t height = 0;
    stack[0] = (struct value){0};
    VEC_FOREACH (step, &formula->steps) {
        if (step->operation < APPLY_ADD) {
            stack[height++] = formula_operand(formula, step, frame, row);
            if (doubled && span_ns(formula, step, frame))
                stack[height - 1].number *= 2;
        } else if (step->operation == APPLY_SHARE && height >= (size_t)step->number) {
            height -= (size_t)step->number - 1;
            stack[height - 1] = share(&stack[height - 1], (size_t)step->number);
        } else if (height >= 2) {
            height--;
            stack[height - 1] = apply(step->operation, stack[height - 1], stack[height]);
        }
    }
    return stack[0];
}

/* A rate or a ratio holds for the time that was measured. A total cannot be stretched far. */
struct value formula_evaluate(const struct formula *formula, const struct frame *frame,
                              const struct row *row)
{
    struct value value = evaluate(formula, frame, row, false);
    if (value.quality != QUALITY_ESTIMATED)
        return value;
    VEC_FOREACH (step, &formula->steps) {
        uint64_t ns = span_ns(formula, step, frame);
        if (ns && ns < frame->elapsed_ns / 2)
            return evaluate(formula, frame, row, true).number == value.number &&
                           (value.number != 0 || has_operation(formula, APPLY_DIVIDE))
                       ? value
                       : value_none("it was measured for under half of the time");
    }
    return value;
}
