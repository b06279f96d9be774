/* The PMUs that sysfs describes, and the parts that an event needs on them. */
#pragma once

#include "base/cpulist.h"
#include "event/event.h"
#include "os/file.h"
#include "os/processor.h"

/* A path's format, for the seam's sysfs root and a PMU's name. */
#define PMU_DIRECTORY "%s/bus/event_source/devices/%s"

struct pmu {
    char *name;
    uint32_t type;
    bool core;
    struct cpulist cpus; /* a core PMU's CPUs, or those on which a device is read; may be empty */
    bool events_listed;
    name_list events;
};

struct pmus {
    const struct os *os;
    struct processor processor;
    VEC(struct pmu) list; /* by name */
    size_t core_count;    /* above 1 on a hybrid CPU */
};

void pmus_init(struct pmus *pmus, const struct os *os);
void pmus_free(struct pmus *pmus);

const struct pmu *pmus_find_type(const struct pmus *pmus, uint32_t type);
/* The names of its events, without the files that describe them. */
const name_list *pmus_events(const struct pmus *pmus, struct pmu *pmu);
bool pmus_has_event(const struct pmus *pmus, const struct pmu *pmu, const char *name);
/* The length of its name without a box number: that of "uncore_imc" for uncore_imc_3. */
size_t pmu_stem_length(const struct pmu *pmu);

/* Adds the part that opens `attr` on this PMU, and sets the event's kind to suit. */
struct event_part *pmus_add_part(const struct pmus *pmus, const struct pmu *pmu,
                                 const struct perf_event_attr *attr, struct event *event);
/* The same for each core PMU. Without any there is still one part, for the kernel to judge. */
void pmus_add_core_parts(const struct pmus *pmus, const struct perf_event_attr *attr,
                         struct event *event);
/* Narrows the part to one CPU of each package, whose other CPUs would repeat its value. */
void pmus_keep_one_cpu_per_package(const struct pmus *pmus, struct event_part *part);
