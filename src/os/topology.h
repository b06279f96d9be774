/* Which CPUs are online, of which type, and whether they have performance counters. */
#pragma once

#include "base/cpulist.h"
#include "os/os.h"

struct topology {
    struct cpulist online;
    struct cpulist performance; /* both are empty unless the CPU is hybrid */
    struct cpulist efficiency;
    struct cpulist tickless; /* nohz_full: their tasks are not to be interrupted */
};

/* Never empty: without sysfs it falls back to the CPUs that we may run on. */
void topology_read_online(const struct os *os, struct cpulist *online);
void topology_read(const struct os *os, struct topology *topology);
/* 'P', 'E' or 0. */
char topology_core_type(const struct topology *topology, int cpu);

/* Whether this PMU of sysfs is one in the CPU's cores, as opposed to a device's or the kernel's. */
bool topology_is_core_pmu(const struct os *os, const char *name);
bool topology_has_pmu(const struct os *os);
