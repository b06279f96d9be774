/* Counts a function of ours, run in a child, as a launch would be counted. */
#pragma once

#include "collect/collector.h"
#include "event/catalog.h"

struct trial {
    const struct os *os;
    struct catalog *catalog;
    enum source_kind source;
    const char *events;
    int (*work)(void *context); /* returns the child's exit status */
    void *context;
};

/* The whole run, whose child was *pid. NULL, with the reason, if that source cannot be had. */
struct frame *trial_run(const struct trial *trial, pid_t *pid, struct error *error);
