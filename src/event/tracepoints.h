/* The kernel's tracepoints, read from tracefs. ratetop never mounts it. */
#pragma once

#include "event/entries.h"
#include "event/event.h"
#include "os/file.h"

struct tracepoints {
    const struct os *os;
    char *directory;         /* tracefs's events/, or NULL */
    const char *unavailable; /* why they cannot be read, with the fix; or NULL */
    bool denied;
};

void tracepoints_init(struct tracepoints *tracepoints, const struct os *os);
void tracepoints_free(struct tracepoints *tracepoints);

/* Whether it has the form subsystem:name. */
bool tracepoints_is_name(const char *name);
/* Appends the names that a subsystem:name matches, as a glob in any letter case. */
void tracepoints_match(const struct tracepoints *tracepoints, const char *pattern,
                       name_list *names);
/* Fills the event, unless there is no such tracepoint. It is unavailable if its id is closed. */
bool tracepoints_resolve(const struct tracepoints *tracepoints, const char *name,
                         struct event *event);
/* Notes in the event that its tracepoint cannot be looked up here. */
void tracepoints_set_unavailable(const struct tracepoints *tracepoints, struct event *event);
void tracepoints_list(const struct tracepoints *tracepoints, struct entries *entries);

/* By its name, in any letter case. */
enum event_fires tracepoint_fires(const char *name);
