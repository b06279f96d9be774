/* Keeps each CPU's group in line with the events that are being counted. */
#pragma once

#include "collect/cpu/attribution.h"

/* Opens the CPU's group, which must be closed, for the present events. Returns 0 or -errno. */
int cpu_members_open(struct cpu_attribution *split);
/* Software members come and go in place; `replan` also lays the hardware ones out anew. */
void cpu_members_update(struct context *context, attribution_list *cpus, bool replan);
/* Says which events take turns or have no counter, and returns whether others hold one of those. */
bool cpu_members_explain(struct context *context, const attribution_list *cpus);
