/* Events that the kernel names in sysfs: pmu/name/ and pmu/term=value,.../ */
#pragma once

#include "base/error.h"
#include "event/entries.h"
#include "event/lookup.h"
#include "event/pmus.h"

/*
 * Fills the event with a part for each PMU that `pmu_name` stands for: itself, its numbered boxes,
 * a glob's matches, or with "cpu" every core PMU. It is unavailable if the machine has none.
 */
enum name_lookup sysfs_resolve(struct pmus *pmus, const char *pmu_name, const char *terms,
                               struct event *event, struct error *error);
/* The same for an event's name alone: "tsc" for msr/tsc/. */
enum name_lookup sysfs_resolve_bare(struct pmus *pmus, const char *name, struct event *event,
                                    struct error *error);
void sysfs_list(struct pmus *pmus, struct entries *entries);
