/*
 * Defines uprobes as tracepoints, in tracefs. The uprobe PMU needs no definition, but its events
 * cannot be inherited: the kernel would read the file's path from the memory of the task that
 * forks, and fail the fork.
 *
 * A definition changes no process. Breakpoints exist only while a perf event is open on it, so
 * they end with us. The definitions are removed by a small process that waits for our end,
 * however that comes. If it is killed too, the next run removes them.
 */
#pragma once

#include "base/error.h"
#include "os/perf.h"
#include "os/uprobe_site.h"

/* All zeroes until the first definition. */
struct uprobe_events {
    pid_t cleaner; /* it only sleeps, so an event on it holds a definition and is never hit */
    int tracefs_fd, list_fd, cleaner_fd;
    char group[40];
    unsigned count;
    bool denied; /* the last definition failed for want of a privilege */
};

struct uprobe_definition {
    unsigned number;
    struct perf_event_attr attr; /* only the type and the config are set */
    int holder_fd;               /* while it is open, closing another event does not wait for RCU */
};

/* Whether this user can define uprobes here. Sets *denied if a privilege is what is missing. */
bool uprobe_events_check(const struct os *os, bool *denied, struct error *error);

/* Fails for an instruction that the kernel cannot step over. A hit at any of the sites counts. */
bool uprobe_events_define(struct uprobe_events *events, const struct perf_port *port,
                          const uprobe_site_list *sites, struct uprobe_definition *definition,
                          struct error *error);
/* Close its other perf events first. */
void uprobe_events_remove(struct uprobe_events *events, const struct perf_port *port,
                          struct uprobe_definition *definition);
void uprobe_events_free(struct uprobe_events *events);
