#include "table/value.h"

#include <stdio.h>

#include "model/rate.h"

const char *value_mark(enum quality quality)
{
    return quality == QUALITY_SCALED || quality == QUALITY_ESTIMATED ? "~" : "";
}

struct units_text value_marked(struct value value, struct units_text digits)
{
    struct units_text marked = {"-"};
    if (value_is_known(value))
        snprintf(marked.text, sizeof marked.text, "%s%.38s", value_mark(value.quality),
                 digits.text);
    return marked;
}

struct units_text value_compact(struct value value)
{
    return value_marked(value, units_compact(value.number));
}

/* `why` explains the cell that the figure came from, and may be NULL. */
static struct value explained(struct figure figure, struct cell cell, const char *why)
{
    static const char *const reasons[] = {
        [QUALITY_EXACT] = NULL,
        [QUALITY_USER_ONLY] = "counted in user mode only",
        [QUALITY_SCALED] = "scaled up from the time that it held a counter",
        [QUALITY_ESTIMATED] = "estimated",
        [QUALITY_NOT_COUNTED] = "not counted",
        [QUALITY_UNSUPPORTED] = "this machine cannot count it",
        [QUALITY_DENIED] = "this user may not count it",
    };
    if (quality_has_value(cell.quality) && !quality_has_value(figure.quality))
        why = "there is no time to divide by";
    else if (!why || cell.quality == QUALITY_EXACT)
        why = reasons[figure.quality];
    return (struct value){figure.value, figure.quality, why};
}

struct value value_total(const struct frame *frame, const struct row *row, size_t event)
{
    return explained(rate_amount(frame, row, event), row->counts[event], frame->events[event].why);
}

static const char level_has_no_rate[] = "a level has no rate";

struct value value_rate(const struct frame *frame, const struct row *row, size_t event)
{
    if (frame->events[event].level)
        return value_none(level_has_no_rate);
    return explained(rate_per_second(frame, row, event), row->counts[event],
                     frame->events[event].why);
}

struct value value_cpu_rate(const struct frame *frame, const struct row *row, size_t event)
{
    if (frame->events[event].level)
        return value_none(level_has_no_rate);
    return explained(rate_per_cpu_second(frame, row, event), row->counts[event],
                     frame->events[event].why);
}

struct value value_of_cell(struct cell cell)
{
    return explained(figure_of_cell(cell), cell, NULL);
}

struct value value_percent(const struct frame *frame, struct cell time_ns)
{
    return explained(rate_cpu_percent(frame, time_ns), time_ns, NULL);
}

struct value value_spawn_rate(const struct frame *frame)
{
    return explained(rate_over(frame->spawns, frame->elapsed_ns), frame->spawns, NULL);
}
