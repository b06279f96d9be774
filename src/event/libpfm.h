/* The CPU makers' own event names, through libpfm4. */
#pragma once

#include "base/error.h"
#include "event/entries.h"
#include "event/lookup.h"
#include "event/pmus.h"

/* Its tables take 2 MiB and most runs name no such event, so the functions below load it. */
bool libpfm_load(void);
/* Adds the event's parts: on a hybrid CPU, one for each kind of core that has the event. */
enum name_lookup libpfm_resolve(const struct pmus *pmus, const char *name, struct event *event,
                                struct error *error);
/* The events and unit masks of this CPU's cores. */
void libpfm_list(struct entries *entries);
