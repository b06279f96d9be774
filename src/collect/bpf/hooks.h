/* Decides which hooks are attached. Each costs the watched tasks, so only while it is needed. */
#pragma once

#include "collect/bpf/costs.h"
#include "collect/bpf/counters.h"
#include "collect/bpf/task_index.h"
#include "collect/bpf/view.h"

/* A set of probes has a bit for each. */
struct hooks {
    struct kernel_view *view;
    unsigned probed;          /* the probes that have been on for all of this interval */
    unsigned probes_at_read;  /* those that were on at the last read */
    unsigned automatic;       /* those that are on although nobody asked for them */
    field_set refused;        /* those of the probes that the kernel would not attach */
    size_t prepared_counters; /* every task has memory for this many */
    bool made_records;        /* since the last read, for each task that had none */
};

/* The hooks that a run with these events will probably use. */
unsigned hooks_likely(const struct context *context, const event_list *events);
bool probes_time_sleeps(unsigned probes);

/* Those that report. An automatic one that was cut off still does, with its hooks detached. */
unsigned hooks_attached_probes(const struct hooks *hooks);
/* Lets each of those bring its records up to date. */
void hooks_before_read(const struct hooks *hooks);
/* Before counters are opened: gives every task memory for them. */
void hooks_prepare_counters(struct hooks *hooks, const struct hooked_counters *counters);
/* Attaches and detaches hooks to follow the events, the fields and whether counting is on. */
void hooks_update(struct hooks *hooks, const struct hooked_counters *counters);
/* False, and no note, if the kernel refuses it. */
bool hooks_start_automatic(struct hooks *hooks, enum probe_id id);
void hooks_stop_probe(struct hooks *hooks, enum probe_id id);
/* Whether the kernel has lately miscounted waits for a CPU, so that a hook should check them. */
bool hooks_want_queue_checks(const struct hooks *hooks);
/* After a read: attaches that hook if it is to run `by_default`, or if a probe needs it. */
void hooks_set_queue_checks(struct hooks *hooks, bool by_default);
/* What the hooks on switches, wake-ups and calls have cost in an interval with these tasks. */
uint64_t hooks_cost_ns(const struct hooks *hooks, const known_list *tasks, uint64_t switches);
