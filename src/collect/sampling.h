/* How the profile is sampled. */
#pragma once

#include "event/event.h"
#include "model/profile.h"

/* The kernel's timer goes no faster, but would report the shorter period. */
#define SAMPLING_LEAST_CLOCK_PERIOD_NS 10000
#define SAMPLING_DEFAULT_HZ 997
/* For a profile that nobody asked for, and that must leave most of the budget to the hooks. */
#define SAMPLING_UNASKED_HZ 199

enum call_graph {
    CALL_GRAPH_NONE,
    CALL_GRAPH_FP,
    CALL_GRAPH_DWARF,
};

struct sampling {
    const struct event *event; /* copied; NULL for cycles where they open, else cpu-clock */
    bool off_cpu;              /* weigh switches by the wait that follows; `event` is unused */
    enum sample_mode mode;
    uint64_t value; /* Hz or period; 0 for the event's default mode and density */
    enum call_graph call_graph;
    size_t ring_pages; /* a power of two; 0 to choose */
};
