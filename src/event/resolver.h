/* One name to its event, by asking each source of names in turn. Sources load at first use. */
#pragma once

#include "base/error.h"
#include "event/entries.h"
#include "event/pmus.h"
#include "event/topdown.h"
#include "event/tracepoints.h"

struct resolver {
    const struct os *os;
    bool pmus_loaded, tracepoints_loaded, entries_loaded, topdown_loaded;
    struct pmus pmus;
    struct tracepoints tracepoints;
    struct entries entries;
    struct topdown_method topdown;
    struct arena text;
};

void resolver_init(struct resolver *resolver, const struct os *os);
void resolver_free(struct resolver *resolver);

/* Appends the event of that name, or a glob's events. Commas and groups are the caller's. */
bool resolver_resolve(struct resolver *resolver, const char *name, event_list *events,
                      struct error *error);

const struct tracepoints *resolver_tracepoints(struct resolver *resolver);
const struct entries *resolver_entries(struct resolver *resolver);
const struct topdown_method *resolver_topdown(struct resolver *resolver);
