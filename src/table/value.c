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
    if (*value_mark(value.quality) && value.number == 0)
        marked.text[0] = VALUE_NONE_SEEN;
    else if (value_is_known(value))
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

/* A CPU's part of the machine's idle time, from 0 to 1; 0 for a row that is no CPU's. */
static double idle_share(const struct frame *frame, const struct row *row)
{
    double own_ns = 0, all_ns = 0;
    VEC_FOREACH (cpu, &frame->cpus) {
        if (cpu->offline)
            continue;
        double idle_ns = (double)u64_excess(frame->elapsed_ns, cpu->row.cpu_ns.value);
        own_ns += cpu->row.counts == row->counts ? idle_ns : 0;
        all_ns += idle_ns;
    }
    return own_ns > 0 ? own_ns / all_ns : 0;
}

/* CPU time leaves the idle task out, so a count that is set against it must too. */
static struct value without_idle(const struct frame *frame, const struct row *row, size_t event,
                                 struct figure (*rate)(const struct frame *, const struct row *,
                                                       size_t))
{
    struct cell counts[FRAME_EVENT_LIMIT], *count = &counts[event];
    *count = row->counts[event];
    const char *why = frame->events[event].why;
    uint64_t idle = frame->events[event].level ? 0 : frame->idle.counts[event].value;
    if (row->counts == frame->total.counts) {
        count->value = u64_excess(count->value, idle);
    } else if (idle && count->value) {
        /* Frames do not say on which CPU the idle task's events fell. */
        double part = (double)idle * idle_share(frame, row);
        if (part > (double)count->value / 2)
            return value_none("this CPU counted most of it while idle");
        count->value -= (uint64_t)part;
        if (part >= 1)
            count->quality = quality_worse(count->quality, QUALITY_ESTIMATED);
    }
    struct row busy = {.cpu_ns = row->cpu_ns, .counts = counts};
    return explained(rate(frame, &busy, event), *count, why);
}

struct value value_busy_total(const struct frame *frame, const struct row *row, size_t event)
{
    return without_idle(frame, row, event, rate_amount);
}

struct value value_cpu_rate(const struct frame *frame, const struct row *row, size_t event)
{
    if (frame->events[event].level)
        return value_none(level_has_no_rate);
    return without_idle(frame, row, event, rate_per_cpu_second);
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
