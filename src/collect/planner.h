/*
 * Chooses the sources of a run, by trying to open them, and lets them share out the events. Nothing
 * else knows which sources are in use.
 */
#pragma once

#include "collect/context.h"

struct plan {
    const char *name;       /* what --source calls it */
    struct source *tracker; /* NULL where perf's events are not used */
    struct error no_perf;   /* why not */
    bool stepped_down;      /* to /proc, because they were refused */
    struct error no_hooks;  /* why no source has hooked fields */
};

/* Sets up the context with its sources and events. After a failure there is nothing to free. */
bool planner_open(struct plan *plan, struct context *context, struct run_state *run,
                  const struct collector_config *config, int epoll_fd, struct error *error);
/* Closes the events that are not in the list and opens the new ones, which are not shown yet. */
void planner_set_events(const struct plan *plan, struct context *context, const event_list *events);
/* Has the sources open the fresh events, and notes those that cannot be counted. */
void planner_update(const struct plan *plan, struct context *context);
