/*
 * The part of a probe that turns its reports from the kernel into fields. It keeps a state of its
 * own for each task. The probes are listed in model/probe_table.h.
 */
#pragma once

#include "collect/bpf/records.h"
#include "model/frame.h"

/* What the bpf source knows of a task in an interval. */
struct probed_task {
    uint64_t lived_ns;
    uint64_t cpu_ns, runq_ns;
    enum quality times;   /* of those two */
    enum quality reports; /* estimated if some of the probe's may be missing */
    uint64_t slack_ns;    /* by how much its two readings can miss the interval's ends */
    const struct kernel_facts *kernel;
};

struct program;

struct bpf_probe {
    bool times_sleeps;        /* a thread that never ran has a row, and it checks wake-ups */
    bool makes_own_records;   /* as tasks need them, so its start needs no walk */
    uint64_t switch_cost_ns;  /* what its hooks add to each context switch */
    uint64_t metered_cost_ns; /* of any other event that may_spend counts */
    size_t state_size;        /* a state starts as zeroes */

    /* Optional: the name of a variable of the BPF program, and what fills it. */
    const char *settings_name;
    void (*configure)(void *settings);
    /* Optional, for a probe with programs that user space runs: see program_run. */
    void (*before_attach)(struct program *program);
    void (*after_attach)(struct program *program);
    void (*before_read)(struct program *program);

    void (*take)(void *state, const struct report *report);
    /* Optional: whether the task gets a row in this interval even if it has not run. */
    bool (*needs_row)(const void *state);
    /* `state` is NULL for a task that the probe has not reported. */
    void (*add_fields)(const void *state, const struct probed_task *task, struct frame *frame,
                       struct row *row);
    /* Optional: what its hooks have cost the task in this interval, besides at switches. */
    uint64_t (*cost_ns)(const void *state);
    /* Begins the next interval. */
    void (*roll)(void *state);
    /* Frees what the state points to. */
    void (*release)(void *state);
};

#define DECLARE_BPF_PROBE(id, name, ...) extern const struct bpf_probe name##_bpf_probe;
PROBE_TABLE(DECLARE_BPF_PROBE)
