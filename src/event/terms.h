/* Turns "event=0x3c,umask=1,edge" into an attribute's bits, by a PMU's format and event files. */
#pragma once

#include "base/error.h"
#include "event/lookup.h"
#include "event/pmus.h"

/*
 * Unknown means a bare word that is neither an event nor a term of this PMU. `*named` becomes the
 * PMU's spelling of the event that the terms named, or NULL.
 */
enum name_lookup terms_encode(const struct pmus *pmus, struct pmu *pmu, const char *terms,
                              struct perf_event_attr *attr, const char **named,
                              struct error *error);
