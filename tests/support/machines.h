/* Scripted sysfs and tracefs of machines that tests cannot count on having. */
#pragma once

#include "tests/support/tree.h"

#define PMUS "sys/bus/event_source/devices/"

enum {
    MACHINE_ARM_TYPE = 8,
    MACHINE_ATOM_TYPE = 10,
    MACHINE_POWER_TYPE = 11,
    MACHINE_I915_TYPE = 12,
    MACHINE_MSR_TYPE = 13,
    MACHINE_IMC_TYPE = 20, /* and 21 */
    MACHINE_SWITCH_ID = 316,
    MACHINE_GETPPID_ID = 178,
};

/* A core PMU with the terms of both Intel and AMD; processors.h has real ones.
 `cpus` is NULL unless the CPU is hybrid. */
void machine_add_core(const struct tree *tree, const char *name, int type, const char *cpus);
/* CPUs 0-1 are cpu_core and 2-3 cpu_atom. */
void machine_add_hybrid(const struct tree *tree);
/* Two packages of two CPUs, with msr, RAPL, i915 and two memory controllers. */
void machine_add_devices(const struct tree *tree);
/* Mounted at "ROOT/trace fs", with a few sched and syscalls events. */
void machine_add_tracefs(const struct tree *tree);
