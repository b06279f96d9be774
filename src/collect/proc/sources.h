/* The sources that read /proc, which need no permission. */
#pragma once

#include "collect/context.h"

/* The scheduler's account of each task, and the total of a target that is not the machine. */
struct source *proc_scan_open(struct context *context);
/* Each CPU's busy time, the machine block and, unless CPUs are split, the machine's totals. */
struct source *proc_machine_open(struct context *context);
