#include "os/topology.h"

#include <fcntl.h>
#include <sched.h>
#include <string.h>
#include <unistd.h>

#include "os/file.h"

static bool read_cpus(const struct os *os, const char *path, struct cpulist *cpus)
{
    struct strbuf text = {0};
    bool found = file_read(os, &text, "%s/%s", os->sys_root, path) == 0 &&
                 cpulist_parse(cpus, strbuf_text(&text)) && cpulist_count(cpus) > 0;
    strbuf_free(&text);
    if (!found)
        *cpus = (struct cpulist){0};
    return found;
}

void topology_read_online(const struct os *os, struct cpulist *online)
{
    if (read_cpus(os, "devices/system/cpu/online", online))
        return;
    cpu_set_t allowed[CPULIST_LIMIT / CPU_SETSIZE];
    if (sched_getaffinity(0, sizeof allowed, allowed) < 0) {
        cpulist_add(online, 0);
        return;
    }
    for (int cpu = 0; cpu < CPULIST_LIMIT; cpu++) {
        if (CPU_ISSET_S(cpu, sizeof allowed, allowed))
            cpulist_add(online, cpu);
    }
}

/* Arm's big.LITTLE: the cores of the least capacity are the efficient ones. */
static void split_by_capacity(const struct os *os, struct topology *topology)
{
    int64_t least = INT64_MAX;
    struct cpulist weakest = {0};
    CPULIST_FOREACH (cpu, &topology->online) {
        int64_t capacity;
        if (file_read_number(os, &capacity, "%s/devices/system/cpu/cpu%d/cpu_capacity",
                             os->sys_root, cpu) < 0)
            return;
        if (capacity < least) {
            least = capacity;
            weakest = (struct cpulist){0};
        }
        if (capacity == least)
            cpulist_add(&weakest, cpu);
    }
    /* Favoured cores of one design differ by a few percent; efficient ones by far more. */
    enum {
        FULL_CAPACITY = 1024
    };
    if (least > FULL_CAPACITY * 4 / 5 ||
        cpulist_count(&weakest) == cpulist_count(&topology->online))
        return;
    topology->efficiency = weakest;
    CPULIST_FOREACH (cpu, &topology->online) {
        if (!cpulist_has(&weakest, cpu))
            cpulist_add(&topology->performance, cpu);
    }
}

void topology_read(const struct os *os, struct topology *topology)
{
    *topology = (struct topology){0};
    topology_read_online(os, &topology->online);
    read_cpus(os, "devices/system/cpu/nohz_full", &topology->tickless);
    if (!read_cpus(os, "bus/event_source/devices/cpu_atom/cpus", &topology->efficiency)) {
        split_by_capacity(os, topology);
        return;
    }
    read_cpus(os, "bus/event_source/devices/cpu_core/cpus", &topology->performance);
    struct cpulist low_power;
    read_cpus(os, "bus/event_source/devices/cpu_lowpower/cpus", &low_power);
    CPULIST_FOREACH (cpu, &low_power)
        cpulist_add(&topology->efficiency, cpu);
}

char topology_core_type(const struct topology *topology, int cpu)
{
    if (cpulist_has(&topology->performance, cpu))
        return 'P';
    return cpulist_has(&topology->efficiency, cpu) ? 'E' : 0;
}

bool topology_is_core_pmu(const struct os *os, const char *name)
{
    if (strcmp(name, "cpu") == 0 || strcmp(name, "cpum_cf") == 0) /* the second is s390's */
        return true;
    int fd = file_open(os, O_RDONLY, "%s/bus/event_source/devices/%s/cpus", os->sys_root, name);
    if (fd >= 0)
        close(fd);
    return fd >= 0;
}

bool topology_has_pmu(const struct os *os)
{
    name_list names = {0};
    file_list_names(os, &names, "%s/bus/event_source/devices", os->sys_root);
    bool found = false;
    VEC_FOREACH (name, &names)
        found = found || topology_is_core_pmu(os, *name);
    name_list_free(&names);
    return found;
}
