/* A function of the profile beside the call: event that counts it. */
#pragma once

#include "model/rate.h"
#include "profile/query.h"

struct call_cost {
    struct figure per_second;
    /* With call stacks it includes the function's callees, but not the probe's own trap. */
    struct figure cpu_ns;
};

/* Appends the name of an event for the function: by its signature, or else by its symbol. */
void call_cost_event_name(const struct profile_function *function, bool by_signature,
                          struct strbuf *out);
bool call_cost_event_fits(const char *event, const struct profile_function *function);

/* Over the query's newest frames that count the function. False if the newest one does not. */
bool call_cost_measure(const struct profile_query *query, const struct profile_function *function,
                       struct call_cost *cost);
