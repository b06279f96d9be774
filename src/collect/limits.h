/* Finds the limits on memory, I/O and tasks that bind each row, and lists their cgroups. */
#pragma once

#include "collect/context.h"

/* It comes after the sources that give descriptors and cgroups. */
struct source *limits_open(struct context *context);
