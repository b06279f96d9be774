/* What the cpu, task and proc sources share. These come after them, in this order. */
#pragma once

#include "collect/context.h"

/* Chooses, for each cell, between perf's counter and the account that was read from /proc. */
struct source *choice_open(struct context *context);
/* Makes a launched command's intervals add up to the CPU time that the kernel gives at its end. */
struct source *command_time_open(struct context *context);
/* Gives the fields of --net from sock_diag, also where the bpf source lacks their hooks. */
struct source *traffic_open(struct context *context);
