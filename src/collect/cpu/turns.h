/* Times the turns of hardware events that share a CPU's counters. */
#pragma once

#include "collect/cpu/attribution.h"

struct turns {
    int timer_fd;     /* wakes the collector; -1 until a turn is needed */
    uint64_t next_ns; /* UINT64_MAX while no turn is due */
    uint32_t taken;
};

#define TURNS_NONE ((struct turns){.timer_fd = -1, .next_ns = UINT64_MAX})

/* Starts or stops the timing, to suit the groups and whether they are running. */
void turns_update(struct turns *turns, const struct context *context, const attribution_list *cpus);
void turns_take_if_due(struct turns *turns, const struct context *context, attribution_list *cpus);
void turns_free(struct turns *turns);
