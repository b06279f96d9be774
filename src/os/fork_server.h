/*
 * Holds commands as child_hold does, but long after our start. It is a small copy of this process,
 * made before anything was opened. Its children are ours, yet have the first signal state and
 * limits, and their exec has no large address space to tear down at their own cost.
 */
#pragma once

#include "os/child.h"

/* All zeroes when there is none. */
struct fork_server {
    pid_t pid;
    int fd;
};

bool fork_server_start(struct fork_server *server, struct error *error);
/* What `config` points to must have been there, unchanged, since the start. */
bool fork_server_hold(const struct fork_server *server, struct child *child,
                      const struct child_config *config, struct error *error);
void fork_server_stop(struct fork_server *server);
