/*
 * Turns samples into each interval's profile. No ioctl changes a sampler's mode, and changing its
 * period gives wrong weights, so every change opens a new event on the same rings and cuts over at
 * one instant: nothing is lost, and nothing counted twice.
 */
#pragma once

#include "collect/sample/idle_cpus.h"
#include "collect/sample/off_cpu.h"
#include "collect/sample/sampling_event.h"

struct sampler {
    struct source base;
    struct sampling_event *current;  /* NULL when there is no profile */
    struct sampling_event *next;     /* between sampler_prepare and sampler_switch */
    struct sampling_event *retiring; /* between sampler_switch and sampler_retire */
    struct off_cpu off_cpu;
    struct idle_cpus idle_cpus;
    uint64_t counter_checked_ns;
    const char *counter_note; /* what is wrong with the hardware counter, or NULL */
    bool stale;               /* it could not be opened again after a change of CPUs */
    bool losses_suspected;
    double weight, cpu_ns; /* fading sums over recent frames: the event's rate on CPU */
};

/* A source, which samples nothing yet. */
struct sampler *sampler_open(struct context *context);

bool sampler_prepare(struct sampler *sampler, const struct sampling *sampling, struct error *error);
/* Whether the prepared event's weights can be added to the current one's. */
bool sampler_next_is_alike(const struct sampler *sampler);
/* Does nothing unless an event is prepared. Drain the stream, and then retire the old one. */
void sampler_switch(struct sampler *sampler, uint64_t time_ns);
void sampler_retire(struct sampler *sampler);
/* All three, within an interval. */
void sampler_switch_now(struct sampler *sampler);

/* The current sampling in the other mode, at the same density of samples. */
struct sampling sampler_toggled(const struct sampler *sampler);

void sampler_begin_interval(const struct sampler *sampler, struct interval *interval);
/* Once every record from before the interval's end has been handled. */
void sampler_end_interval(struct sampler *sampler, struct interval *interval);
