/* One source, tried on a built-in workload whose counts are known. */
#pragma once

#include "collect/collector.h"
#include "event/catalog.h"

#define CALIBRATION_FAULTS 5000
#define CALIBRATION_SLEEPS 100
#define CALIBRATION_CPU_NS (50 * NS_PER_MS)

struct calibration {
    struct cell faults, switches, cpu_ns; /* as the source counted them */
    /* As the workload itself read them: a busy machine adds switches to its sleeps. */
    uint64_t own_switches, own_cpu_ns;
    /* From its parent's rusage. This has its start and its exit too, which a source also counts. */
    struct lifetime {
        uint64_t faults, switches, cpu_ns;
    } lifetime;
};

/* False, with the reason, if that source cannot be had here. */
bool calibration_run(const struct os *os, struct catalog *catalog, enum source_kind source,
                     struct calibration *calibration, struct error *error);
/* A count that is honestly missing is not wrong, unless all are. */
bool calibration_is_right(const struct calibration *calibration);
