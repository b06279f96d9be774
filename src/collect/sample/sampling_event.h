/* One setting of the sampler: an event at one density, opened on the whole target. */
#pragma once

#include "collect/calls/source.h"
#include "collect/perf/record_event.h"

/* Summed over CPUs. */
struct sampling_times {
    uint64_t count;
    uint64_t wanted_ns; /* in which it should have had a hardware counter */
    uint64_t running_ns;
};

struct sampling_event {
    struct event event;
    struct sampling sampling; /* as asked for, with the defaults filled in; points to `event` */
    struct profile_setup setup;
    struct record_event records;
    struct uprobe *uprobe;       /* of a call: or usdt: event, which opens `records` */
    bool at_entry;               /* its samples say where the function will return to */
    uint64_t fixed_weight;       /* 0 where each sample carries its own */
    uint32_t chain_limit;        /* the kernel's, in frames; 0 unless whole stacks are wanted */
    bool by_default;             /* nobody asked for this event in particular */
    struct sampling_times times; /* as last read */
    uint64_t from_ns, until_ns;  /* when its samples count */
};

/* Its samples do not count until `from_ns` is set. */
struct sampling_event *sampling_event_open(struct context *context, const struct sampling *sampling,
                                           struct error *error);
/* A clock in place of an event that gives nothing, at the same frequency. */
struct sampling_event *sampling_event_open_clock(const struct sampling_event *failed,
                                                 struct error *error);
/* Accepts NULL. */
void sampling_event_close(struct sampling_event *sampled);

/* Whether its events count their own losses (Linux 6.0), which records report only later. */
bool sampling_event_counts_losses(const struct sampling_event *sampled);
uint64_t sampling_event_take_losses(struct sampling_event *sampled);
/* What has been added since the last call. Interrupts each CPU. */
struct sampling_times sampling_event_take_times(struct sampling_event *sampled);
