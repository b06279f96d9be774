/* The cpu source: each CPU's counters, split among tasks at every context switch. */
#pragma once

#include "collect/context.h"

struct source *cpu_source_open(struct context *context, struct error *error);
