/* Measures what a hit costs on this machine, by probing two functions of our own. */
#pragma once

#include "os/uprobe_events.h"

/* All zeroes until hit_cost_prepare. */
struct hit_cost {
    bool prepared;
    struct uprobe_definition definition;
    uint64_t stepped_ns, emulated_ns; /* see struct uprobe_site */
};

bool hit_cost_prepare(struct hit_cost *cost, struct uprobe_events *events,
                      const struct perf_port *port, struct error *error);
/* Takes an RCU grace period, after which the kernel changes any breakpoint without waiting. */
void hit_cost_measure(struct hit_cost *cost, const struct perf_port *port);
void hit_cost_free(struct hit_cost *cost, struct uprobe_events *events,
                   const struct perf_port *port);
