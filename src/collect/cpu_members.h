/*
 * Which events are members of the CPUs' pinned groups. A pinned group runs whole or not at all, so
 * hardware events that do not fit are evicted, to be multiplexed per CPU instead.
 */
#pragma once

#include "collect/cpu_lane.h"

/* Adds and removes members, and marks the measures that it evicts as fresh again. */
void cpu_members_update(struct collection *collection, lane_list *lanes);
