/* How finely each source of CPU time moves, measured on a process that never sleeps. */
#pragma once

#include "os/os.h"

#define RESOLUTION_COUNT 5

struct resolution {
    const char *name;
    uint64_t step_ns; /* the median change between two readings that differ; 0 if none was seen */
    uint64_t read_ns; /* what a reading takes: no smaller step can be seen */
};

void resolution_measure(const struct os *os, struct resolution results[RESOLUTION_COUNT]);
