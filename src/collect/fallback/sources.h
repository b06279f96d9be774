/* What the cpu, task and proc sources share. These come after them, in this order. */
#pragma once

#include "collect/context.h"

/* Chooses, for each cell, between perf's counter and the account that was read from /proc. */
struct source *choice_open(struct context *context);
