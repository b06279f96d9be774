/*
 * Top-down level 1: what became of the slots in which the core could have started an operation.
 * Each design has its own events and formulas. Those events that the kernel does not name get
 * names here, so all of them are called topdown-*.
 */
#pragma once

#include "event/pmus.h"
#include "model/run.h"
#include "model/topdown.h"

struct topdown {
    const char *events; /* for catalog_parse: all that the metrics need, in their groups */
    struct run_metric metrics[TOPDOWN_SHARE_LIMIT];
    size_t metric_count;
};

/* A name for `terms` of the core PMU. */
struct topdown_event {
    const char *name, *terms, *description;
};

/*
 * On a hybrid CPU, our own events are the P-cores'. E-cores count this in their place, so that a
 * task has a value wherever it runs: cycles in which 255 cycles pass, which is always 0.
 */
#define TOPDOWN_E_CORE_TERMS "event=0x3c,cmask=0xff"

struct topdown_method {
    const char *absent; /* why this CPU has none; or NULL */
    const char *events;
    const struct topdown_event *own_events; /* up to one without a name; or NULL */
    const char *slots[TOPDOWN_SHARE_LIMIT]; /* a formula for each share's slots; or NULL */
    const char *caveat;                     /* or NULL */
};

/* The formulas' text goes to `arena`. */
struct topdown_method topdown_choose(struct pmus *pmus, struct arena *arena);
const struct topdown_event *topdown_find_event(const struct topdown_method *method,
                                               const char *name);
void topdown_make_metrics(const struct topdown_method *method, struct arena *arena,
                          struct topdown *topdown);
