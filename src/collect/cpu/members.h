/*
 * Which events are members of the CPUs' pinned groups. A pinned group runs whole or not at all, so
 * hardware events that do not fit are evicted, to be multiplexed per CPU instead.
 */
#pragma once

#include "collect/cpu/attribution.h"

/* Adds and removes members, and marks the events that it evicts as fresh again. */
void cpu_members_update(struct context *context, attribution_list *cpus);
