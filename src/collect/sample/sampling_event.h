/* One setting of the sampler: an event at one density, opened on the whole target. */
#pragma once

#include "collect/perf/record_event.h"

struct sampling_event {
    struct event event;
    struct sampling sampling; /* as asked for, with the defaults filled in; points to `event` */
    struct profile_setup setup;
    struct record_event records;
    uint64_t fixed_weight;      /* 0 where each sample carries its own */
    uint64_t from_ns, until_ns; /* when its samples count */
};

/* Its samples do not count until `from_ns` is set. */
struct sampling_event *sampling_event_open(struct context *context, const struct sampling *sampling,
                                           struct error *error);
/* Accepts NULL. */
void sampling_event_close(struct sampling_event *sampled);

/* Whether its events count their own losses (Linux 6.0), which records report only later. */
bool sampling_event_counts_losses(const struct sampling_event *sampled);
uint64_t sampling_event_take_losses(struct sampling_event *sampled);
