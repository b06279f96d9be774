/* All that the probes keep for one task. Every function accepts NULL for a task with nothing yet.
 */
#pragma once

#include "collect/probes/probe.h"

struct probe_states {
    void *of[PROBE_COUNT];
    uint64_t cpu_ns, runq_ns; /* in this interval, on every CPU */
};

const struct bpf_probe *bpf_probe_of(enum probe_id probe);

/* Makes `*place` if it is NULL, and returns it. */
struct probe_states *probe_states_ensure(struct probe_states **place);
/* Hands a report to the probe that sent it. Returns whether that needs a row for the task. */
bool probe_states_take(struct probe_states **place, const struct report *report);
/* Begins the next interval. */
void probe_states_roll(struct probe_states *states);
void probe_states_destroy(struct probe_states *states);
