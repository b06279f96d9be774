/*
 * The sources. Each fills the cells of the measures that name it as their provider, so several can
 * work side by side: /proc fills the gaps of the others.
 */
#pragma once

#include "collect/collection.h"

/* FROM_GROUP. Returns NULL, and sets *status to -errno, if a CPU's group cannot be opened. */
struct source *source_cpu_open(struct collection *collection, int *status);
/* FROM_CPUS: hardware events that the group has no room for, and devices. */
struct source *source_cpu_wide_open(struct collection *collection);
/* FROM_THREADS, on the followed tasks. */
struct source *source_task_open(struct collection *collection);
/* FROM_PROC, for task rows and a target's total. */
struct source *source_proc_open(struct collection *collection);
/* FROM_PROC, for the machine's total and its CPUs; and under any source, the system's share. */
struct source *source_machine_open(struct collection *collection);
