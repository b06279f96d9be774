/*
 * Models of real processors: the sysfs files that their drivers make, which events they accept, and
 * which fit on their counters together. All have four CPUs and the NMI watchdog.
 */
#pragma once

#include "tests/support/tree.h"

enum processor_id {
    SKYLAKE_SMT,
    SKYLAKE,
    ICE_LAKE,
    ALDER_LAKE, /* CPUs 0-1 are P-cores and 2-3 E-cores */
    ZEN_3,
    ZEN_4,
    ZEN_5,
    NEOVERSE_N1,
    NEOVERSE_N2_R0P0,
    NEOVERSE_N2_R0P3,
    AMPERE_ONE,
    NEOVERSE_V1,
    NEOVERSE_V2,
    GUEST, /* Ice Lake under KVM: no slots, and a read of a counter traps */
    PROCESSOR_COUNT,
};

enum fixed_counter {
    FIXED_INSTRUCTIONS = 1 << 0,
    FIXED_CYCLES = 1 << 1,
    FIXED_SLOTS = 1 << 2,
};

struct core_model {
    const char *pmu;
    uint32_t type;
    int first_cpu, last_cpu;
    unsigned general_counters;
    unsigned fixed_counters;
    unsigned missing_generic; /* a bit for each PERF_COUNT_HW_* that it lacks */
    bool lacks_cache_events;  /* Gracemont's: L1 data misses, and loads from the iTLB */
};

struct processor_model {
    const char *name;
    struct core_model cores[2];
    uint64_t read_ns; /* what reading one counter takes */
    const char *identity;
};

const struct processor_model *processor_model(enum processor_id id);
void processor_write_sysfs(const struct tree *tree, enum processor_id id);

const struct core_model *processor_core_on(const struct processor_model *model, int cpu);
/* The PMU that the kernel gives the event to, or NULL if it is no core's. */
const struct core_model *processor_core_for(const struct processor_model *model,
                                            const struct perf_event_attr *attr);
/* The driver's verdict on one event: 0 or -errno. `leader` is `attr` itself outside a group. */
int core_check_event(const struct core_model *core, const struct perf_event_attr *attr,
                     const struct perf_event_attr *leader);

/* Counters in use. All zeroes is none. */
struct core_usage {
    unsigned general, fixed;
};

/* Takes a counter for the event, and returns whether there was one. */
bool core_take_counter(const struct core_model *core, const struct perf_event_attr *attr,
                       struct core_usage *usage);
