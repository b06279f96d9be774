/* Hands each record to those that need it: the registry, the symbols, the sources, the sampler. */
#pragma once

#include "collect/stream.h"

/* A stream_handler whose context is the rig. */
void route_record(void *context, const struct record *record, int cpu, enum channel channel);
