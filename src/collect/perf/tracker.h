/*
 * Keeps the registry and the symbols current from perf's records of births, names, mappings and
 * exits, also while counting is stopped. It comes first among the sources.
 */
#pragma once

#include "collect/context.h"

/* For every CPU or, without `cpu_wide`, for the target's tasks. */
struct source *tracker_open(struct context *context, bool cpu_wide);
/* Lasts until the tracker is closed. */
const struct tracking *tracker_tracking(const struct source *source);
/* Opens the events. The tracker must be among the sources by now, as attaching handles records. */
bool tracker_start(struct source *source, const struct collector_config *config,
                   struct error *error);
/* Another source has all of the target's births, so lost records put no total in doubt. */
void tracker_rely_on_source(struct source *source);
/* Follows a command that the scope has just been given. */
bool tracker_follow_command(struct source *source, struct error *error);
/* Starts the records of mappings, which a profile needs. */
bool tracker_add_mappings(struct source *source, struct error *error);
