/* Which CPUs are online, and of which type. */
#pragma once

#include "base/cpulist.h"
#include "os/os.h"

struct topology {
    struct cpulist online;
    struct cpulist performance; /* both are empty unless the CPU is hybrid */
    struct cpulist efficiency;
};

/* Never empty: without sysfs it falls back to the CPUs that we may run on. */
void topology_read_online(const struct os *os, struct cpulist *online);
void topology_read(const struct os *os, struct topology *topology);
/* 'P', 'E' or 0. */
char topology_core_type(const struct topology *topology, int cpu);
