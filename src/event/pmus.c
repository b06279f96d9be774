#include "event/pmus.h"

#include <string.h>

#include "base/map.h"
#include "base/mem.h"
#include "os/topology.h"

/* Generic events name their PMU in the upper half of config. */
enum {
    GENERIC_PMU_SHIFT = 32
};

static void add_pmu(struct pmus *pmus, const char *name)
{
    const struct os *os = pmus->os;
    int64_t type;
    if (file_read_number(os, &type, PMU_DIRECTORY "/type", os->sys_root, name) < 0 || type < 0 ||
        type > UINT32_MAX)
        return;
    struct pmu pmu = {.type = (uint32_t)type, .core = topology_is_core_pmu(os, name)};
    struct strbuf text = {0};
    int status = file_read(os, &text, PMU_DIRECTORY "/%s", os->sys_root, name,
                           pmu.core ? "cpus" : "cpumask");
    bool usable = status < 0 || (cpulist_parse(&pmu.cpus, strbuf_text(&text)) &&
                                 cpulist_count(&pmu.cpus) > 0); /* else its CPUs are offline */
    strbuf_free(&text);
    if (!usable)
        return;
    pmu.name = mem_strdup(name);
    pmus->core_count += pmu.core;
    vec_push(&pmus->list, pmu);
}

void pmus_init(struct pmus *pmus, const struct os *os)
{
    *pmus = (struct pmus){.os = os, .processor = processor_identify(os)};
    name_list names = {0};
    file_list_names(os, &names, PMU_DIRECTORY, os->sys_root, "");
    VEC_FOREACH (name, &names)
        add_pmu(pmus, *name);
    name_list_free(&names);
}

void pmus_free(struct pmus *pmus)
{
    VEC_FOREACH (pmu, &pmus->list) {
        free(pmu->name);
        name_list_free(&pmu->events);
    }
    vec_free(&pmus->list);
}

const struct pmu *pmus_find_type(const struct pmus *pmus, uint32_t type)
{
    VEC_FOREACH (pmu, &pmus->list) {
        if (pmu->type == type)
            return pmu;
    }
    return NULL;
}

static bool describes_another(const char *file)
{
    static const char *const suffixes[] = {".scale", ".unit", ".per-pkg", ".snapshot"};
    const char *dot = strrchr(file, '.');
    for (size_t i = 0; dot && i < ARRAY_COUNT(suffixes); i++) {
        if (strcmp(dot, suffixes[i]) == 0)
            return true;
    }
    return false;
}

const name_list *pmus_events(const struct pmus *pmus, struct pmu *pmu)
{
    if (pmu->events_listed)
        return &pmu->events;
    pmu->events_listed = true;
    name_list files = {0};
    file_list_names(pmus->os, &files, PMU_DIRECTORY "/events", pmus->os->sys_root, pmu->name);
    VEC_FOREACH (file, &files) {
        if (!describes_another(*file))
            vec_push(&pmu->events, mem_strdup(*file));
    }
    name_list_free(&files);
    return &pmu->events;
}

bool pmus_has_event(const struct pmus *pmus, const struct pmu *pmu, const char *name)
{
    struct strbuf definition = {0};
    int status = file_read(pmus->os, &definition, PMU_DIRECTORY "/events/%s", pmus->os->sys_root,
                           pmu->name, name);
    strbuf_free(&definition);
    return status == 0;
}

size_t pmu_stem_length(const struct pmu *pmu)
{
    const char *underscore = strrchr(pmu->name, '_');
    bool numbered =
        underscore && underscore[1] && !underscore[1 + strspn(underscore + 1, "0123456789")];
    return numbered ? (size_t)(underscore - pmu->name) : strlen(pmu->name);
}

/* Arm's PMUs take a PMU type in a generic event only from Linux 6.6 on; their own codes always. */
static bool use_arm_code(const struct pmus *pmus, const struct pmu *pmu,
                         struct perf_event_attr *attr)
{
    static const struct {
        uint64_t generic, code;
        const char *name;
    } common[] = {
        {PERF_COUNT_HW_CPU_CYCLES, 0x11, "cpu_cycles"},
        {PERF_COUNT_HW_INSTRUCTIONS, 0x08, "inst_retired"},
        {PERF_COUNT_HW_CACHE_REFERENCES, 0x04, "l1d_cache"},
        {PERF_COUNT_HW_CACHE_MISSES, 0x03, "l1d_cache_refill"},
        {PERF_COUNT_HW_BRANCH_MISSES, 0x10, "br_mis_pred"},
    };
    if (attr->type != PERF_TYPE_HARDWARE || strncmp(pmu->name, "armv", strlen("armv")) != 0)
        return false;
    /* A code that the core lacks would open and read 0, so sysfs must list it. */
    for (size_t i = 0; i < ARRAY_COUNT(common) && attr->type == PERF_TYPE_HARDWARE; i++) {
        if (common[i].generic == attr->config && pmus_has_event(pmus, pmu, common[i].name)) {
            attr->type = pmu->type;
            attr->config = common[i].code;
        }
    }
    return attr->type != PERF_TYPE_HARDWARE;
}

static enum slots_role slots_role_of(const struct pmus *pmus, const struct pmu *pmu,
                                     const struct perf_event_attr *attr)
{
    /* Event 0 with a unit mask from 0x80 to 0x87. */
    bool share = (attr->config & ~UINT64_C(0x700)) == 0x8000;
    if (!pmu->name || attr->type != pmu->type || (!share && attr->config != INTEL_SLOTS_CONFIG) ||
        !pmus_has_event(pmus, pmu, "slots"))
        return SLOTS_UNRELATED;
    return share ? SLOTS_FOLLOWER : SLOTS_LEADER;
}

struct event_part *pmus_add_part(const struct pmus *pmus, const struct pmu *pmu,
                                 const struct perf_event_attr *attr, struct event *event)
{
    struct event_part part = {.attr = *attr, .pmu = pmu->type};
    bool hybrid = pmus->core_count > 1;
    if (!pmu->core || hybrid)
        part.cpus = pmu->cpus;
    if (pmu->core && hybrid && !use_arm_code(pmus, pmu, &part.attr)) {
        if (attr->type == PERF_TYPE_HARDWARE || attr->type == PERF_TYPE_HW_CACHE)
            part.attr.config |= (uint64_t)pmu->type << GENERIC_PMU_SHIFT;
        else
            part.attr.type = pmu->type;
    }
    part.slots = slots_role_of(pmus, pmu, &part.attr);
    event->kind = pmu->core                   ? EVENT_HARDWARE
                  : cpulist_count(&pmu->cpus) ? EVENT_DEVICE
                                              : EVENT_FREE_RUNNING;
    event->needs_kernel = !pmu->core; /* the others refuse exclude_kernel */
    return vec_push(&event->parts, part);
}

void pmus_add_core_parts(const struct pmus *pmus, const struct perf_event_attr *attr,
                         struct event *event)
{
    VEC_FOREACH (pmu, &pmus->list) {
        if (pmu->core)
            pmus_add_part(pmus, pmu, attr, event);
    }
    if (pmus->core_count == 0)
        pmus_add_part(pmus, &(struct pmu){.type = PERF_TYPE_RAW, .core = true}, attr, event);
}

static uint32_t read_place(const struct os *os, int cpu, const char *file)
{
    int64_t id = 0;
    file_read_number(os, &id, "%s/devices/system/cpu/cpu%d/topology/%s", os->sys_root, cpu, file);
    return (uint32_t)id;
}

void pmus_keep_one_cpu_per_package(const struct pmus *pmus, struct event_part *part)
{
    struct cpulist candidates = part->cpus;
    if (cpulist_count(&candidates) == 0)
        topology_read_online(pmus->os, &candidates);
    part->cpus = (struct cpulist){0};
    struct map seen = {0};
    CPULIST_FOREACH (cpu, &candidates) {
        /* Where a package has several dies, each has its own counters. */
        uint64_t place = (uint64_t)read_place(pmus->os, cpu, "physical_package_id") << 32 |
                         read_place(pmus->os, cpu, "die_id");
        bool first;
        map_insert(&seen, place, &first);
        if (first)
            cpulist_add(&part->cpus, cpu);
    }
    map_free(&seen);
}
