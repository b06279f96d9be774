/*
 * perf's names that mean the same on every machine: software, hardware and cache events, and raw
 * codes. They are constants of the kernel's interface, so the default events load no tables.
 */
#pragma once

#include "event/entries.h"
#include "event/event.h"
#include "os/processor.h"

/* Sets type and config, if it is such a name. */
bool generic_encode(const char *name, struct perf_event_attr *attr);
/* Sets kind, role, unit and needs_kernel for the software event of that config. */
void generic_describe_software(uint64_t config, struct event *event);
/* What the event's name hides on that maker's cores, or NULL. */
const char *generic_caveat(const struct perf_event_attr *attr, enum vendor vendor);
void generic_list(struct entries *entries, enum vendor vendor);
