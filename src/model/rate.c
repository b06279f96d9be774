#include "model/rate.h"

#include <math.h>

static struct figure checked(double value, enum quality quality)
{
    if (quality_has_value(quality) && isfinite(value))
        return (struct figure){value, quality};
    return (struct figure){0, quality_worse(quality, QUALITY_NOT_COUNTED)};
}

struct figure figure_of_cell(struct cell cell)
{
    return checked((double)cell.value, cell.quality);
}

struct figure figure_divide(struct figure dividend, struct figure divisor)
{
    return checked(divisor.value != 0 ? dividend.value / divisor.value : NAN,
                   quality_worse(dividend.quality, divisor.quality));
}

/* Multiplies first, so that round figures stay round. */
static struct figure per_second(struct figure amount, struct figure ns)
{
    amount.value *= (double)NS_PER_S;
    return figure_divide(amount, ns);
}

static struct figure exactly(uint64_t value)
{
    return (struct figure){(double)value, QUALITY_EXACT};
}

struct figure rate_amount(const struct frame *frame, const struct row *row, size_t event)
{
    struct cell count = row->counts[event];
    return checked((double)count.value * frame->events[event].scale, count.quality);
}

struct figure rate_per_second(const struct frame *frame, const struct row *row, size_t event)
{
    struct figure amount = rate_amount(frame, row, event);
    if (frame->events[event].level)
        return amount;
    return per_second(amount, exactly(frame->events[event].measured_ns));
}

struct figure rate_per_cpu_second(const struct frame *frame, const struct row *row, size_t event)
{
    struct figure amount = rate_amount(frame, row, event);
    if (frame->events[event].level)
        return amount;
    struct figure cpu_ns = figure_of_cell(row->cpu_ns);
    uint64_t measured_ns = frame->events[event].measured_ns;
    if (measured_ns < frame->elapsed_ns) {
        /* How much of the CPU time fell in the measured part is not known: take it as even. */
        cpu_ns.value *= (double)measured_ns / (double)frame->elapsed_ns;
        cpu_ns.quality = quality_worse(cpu_ns.quality, QUALITY_ESTIMATED);
    }
    return per_second(amount, cpu_ns);
}

struct figure rate_over(struct cell count, uint64_t ns)
{
    return per_second(figure_of_cell(count), exactly(ns));
}

struct figure rate_cpu_percent(const struct frame *frame, struct cell cpu_ns)
{
    return figure_divide(checked((double)cpu_ns.value * 100, cpu_ns.quality),
                         exactly(frame->elapsed_ns));
}

double rate_coverage(const struct frame_event *event)
{
    if (event->running_ns >= event->enabled_ns)
        return 1;
    return (double)event->running_ns / (double)event->enabled_ns;
}

uint64_t rate_convert_density(uint64_t value, double events_per_cpu_s)
{
    double converted = round(events_per_cpu_s / (double)u64_max(value, 1));
    if (converted >= 0x1p63) /* the kernel refuses a period with the top bit set */
        return INT64_MAX;
    return converted >= 1 ? (uint64_t)converted : 1;
}
