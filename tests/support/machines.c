#include "tests/support/machines.h"

#include <stdio.h>

static void put(const struct tree *tree, const char *pmu, const char *file, const char *text)
{
    char path[256];
    snprintf(path, sizeof path, PMUS "%s/%s", pmu, file);
    tree_write(tree, path, "%s\n", text);
}

static void add_pmu(const struct tree *tree, const char *pmu, int type)
{
    char text[16];
    snprintf(text, sizeof text, "%d", type);
    put(tree, pmu, "type", text);
}

void machine_add_core(const struct tree *tree, const char *name, int type, const char *cpus)
{
    add_pmu(tree, name, type);
    if (cpus)
        put(tree, name, "cpus", cpus);
    put(tree, name, "format/event", "config:0-7,32-35");
    put(tree, name, "format/umask", "config:8-15");
    put(tree, name, "format/edge", "config:18");
    put(tree, name, "format/cmask", "config:24-31");
    put(tree, name, "format/ldlat", "config1:0-15");
    put(tree, name, "events/cpu-cycles", "event=0x3c");
    put(tree, name, "events/mem-loads", "event=0xcd,umask=0x1,ldlat=3");
}

void machine_add_hybrid(const struct tree *tree)
{
    tree_write(tree, "sys/devices/system/cpu/online", "0-3\n");
    machine_add_core(tree, "cpu_core", PERF_TYPE_RAW, "0-1");
    machine_add_core(tree, "cpu_atom", MACHINE_ATOM_TYPE, "2-3");
    put(tree, "cpu_core", "events/slots", "event=0x00,umask=0x4");
}

static void add_memory_controller(const struct tree *tree, const char *pmu, int type)
{
    add_pmu(tree, pmu, type);
    put(tree, pmu, "cpumask", "0,2");
    put(tree, pmu, "format/event", "config:0-7");
    put(tree, pmu, "format/umask", "config:8-15");
    put(tree, pmu, "events/cas_count_read", "event=0x04,umask=0x03");
    put(tree, pmu, "events/cas_count_read.scale", "6.103515625e-5");
    put(tree, pmu, "events/cas_count_read.unit", "MiB");
}

void machine_add_devices(const struct tree *tree)
{
    tree_write(tree, "sys/devices/system/cpu/online", "0-3\n");
    for (int cpu = 0; cpu < 4; cpu++) {
        char path[96];
        snprintf(path, sizeof path, "sys/devices/system/cpu/cpu%d/topology/physical_package_id",
                 cpu);
        tree_write(tree, path, "%d\n", cpu / 2);
    }
    add_pmu(tree, "msr", MACHINE_MSR_TYPE);
    put(tree, "msr", "format/event", "config:0-63");
    put(tree, "msr", "events/tsc", "event=0x00");
    put(tree, "msr", "events/cpu_thermal_margin", "event=0x07");
    put(tree, "msr", "events/cpu_thermal_margin.snapshot", "1");
    put(tree, "msr", "events/cpu_thermal_margin.unit", "C");

    add_pmu(tree, "power", MACHINE_POWER_TYPE);
    put(tree, "power", "cpumask", "0,2");
    put(tree, "power", "format/event", "config:0-7");
    put(tree, "power", "events/energy-pkg", "event=0x02");
    put(tree, "power", "events/energy-pkg.scale", "2.3283064365386962890625e-10");
    put(tree, "power", "events/energy-pkg.unit", "Joules");

    add_pmu(tree, "i915", MACHINE_I915_TYPE);
    put(tree, "i915", "cpumask", "1");
    put(tree, "i915", "format/i915_eventid", "config:0-20");
    put(tree, "i915", "events/vcs0-busy", "config=0x2000");
    put(tree, "i915", "events/vcs0-busy.unit", "ns");

    add_memory_controller(tree, "uncore_imc_0", MACHINE_IMC_TYPE);
    add_memory_controller(tree, "uncore_imc_1", MACHINE_IMC_TYPE + 1);
}

void machine_add_tracefs(const struct tree *tree)
{
    tree_write(tree, "proc/self/mountinfo",
               "21 1 0:5 / /proc rw shared:2 - proc proc rw\n"
               "30 1 0:12 / %s/trace\\040fs rw,nosuid shared:7 master:1 - tracefs nodev rw\n",
               tree->root);
    tree_write(tree, "trace fs/events/enable", "0\n");
    tree_write(tree, "trace fs/events/ftrace/print/id", "5\n");
    tree_write(tree, "trace fs/events/sched/enable", "0\n");
    tree_write(tree, "trace fs/events/sched/filter", "none\n");
    tree_write(tree, "trace fs/events/sched/sched_switch/id", "%d\n", MACHINE_SWITCH_ID);
    tree_write(tree, "trace fs/events/sched/sched_wakeup/id", "318\n");
    tree_write(tree, "trace fs/events/sched/sched_waking/id", "319\n");
    tree_write(tree, "trace fs/events/syscalls/sys_enter_getppid/id", "%d\n", MACHINE_GETPPID_ID);
}
