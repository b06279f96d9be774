/*
 * Keeps the registry and the symbols current from perf's records of births, names, mappings and
 * exits, also while counting is stopped. It comes first among the sources.
 */
#pragma once

#include "collect/context.h"

/*
 * On every CPU or, without `cpu_wide`, on the target's tasks. Sets context->tracking, and adds
 * itself to the context's sources, even if it fails.
 */
struct source *tracker_open(struct context *context, const struct collector_config *config,
                            bool cpu_wide, struct error *error);
/* Another source has all of the target's births, so lost records put no total in doubt. */
void tracker_rely_on_source(struct source *source);
/* Follows a command that the scope has just been given. */
bool tracker_follow_command(struct source *source, struct error *error);
/* Starts the records of mappings, which a profile needs. */
bool tracker_add_mappings(struct source *source, struct error *error);
