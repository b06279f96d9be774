/* What a collector is asked to measure. */
#pragma once

#include "collect/sampling.h"
#include "model/frame.h"
#include "model/probe.h"
#include "symbol/symbols.h"
#include "task/target.h"

enum source_kind {
    SOURCE_AUTO,
    SOURCE_CPU,
    SOURCE_TASK,
    SOURCE_PROC,
    SOURCE_BPF,
    SOURCE_COUNT,
};

/* How much the collector measures by itself, for the findings' sake. */
enum alertness {
    ALERTNESS_NONE,
    ALERTNESS_LOW,  /* it looks for stuck tasks, and runs a probe for a second now and then */
    ALERTNESS_FULL, /* it runs the probes as much as the budget allows */
};

/* Lets the owner set fields of its own in each frame. All zeroes is none. */
struct frame_hook {
    void (*call)(void *opaque, struct frame *frame);
    void *opaque;
};

struct collector_config {
    const struct os *os;
    struct symbols *symbols; /* borrowed, like `target`; needed only for sampling */
    const struct target *target;
    enum source_kind source;
    const event_list *events;        /* copied */
    const struct sampling *sampling; /* NULL for no profile */
    field_set fields;                /* wanted at first: see collector_want */
    clockid_t clock;
    uint64_t interval_ns;
    bool exact;
    bool strict_budget;
    unsigned unasked_sample_hz; /* the profile's frequency, if nobody asked for the profile */
    bool show_secrets;
    const char *filter; /* borrowed; looked for in the real text of command lines. May be NULL */
    struct frame_hook before_seal;
};
