/*
 * The arithmetic of rates: pure functions of a frame. A result is finite and never negative, or it
 * has no value and its quality says why. `event` is an index into the frame's events.
 */
#pragma once

#include "model/frame.h"

struct figure {
    double value; /* 0 where the quality says that there is none */
    enum quality quality;
};

struct figure figure_of_cell(struct cell cell);
/* Carries the worse quality. Dividing by zero gives no value. */
struct figure figure_divide(struct figure dividend, struct figure divisor);

/* The count times the event's scale. */
struct figure rate_amount(const struct frame *frame, const struct row *row, size_t event);
/* Per wall second in which the event was measured. A level event gives its reading. */
struct figure rate_per_second(const struct frame *frame, const struct row *row, size_t event);
/* Per second on CPU; no value for a row without CPU time. A level event gives its reading. */
struct figure rate_per_cpu_second(const struct frame *frame, const struct row *row, size_t event);
/* Any other count, such as the frame's spawns, per second of `ns`. */
struct figure rate_over(struct cell count, uint64_t ns);
/* 100 for one busy CPU. Pass a row's cpu_ns. */
struct figure rate_cpu_percent(const struct frame *frame, struct cell cpu_ns);

/* The share of its time in which the event held a counter, from 0 to 1. */
double rate_coverage(const struct frame_event *event);

/*
 * The period that samples as densely as a frequency, or the frequency for a period: the conversion
 * is its own inverse. A clock has 1e9 events per CPU second. At least 1.
 */
uint64_t rate_convert_density(uint64_t value, double events_per_cpu_s);
