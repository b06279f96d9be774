/*
 * Holds commands as child_hold does, but long after our start. It is a small copy of this process,
 * made before anything was opened. Its children are ours, yet have the first signal state and
 * limits. They borrow its memory until their exec, so none is copied, or torn down at their cost.
 */
#pragma once

#include "os/child.h"

/* All zeroes when there is none. */
struct fork_server {
    pid_t pid;
    int fd;
};

bool fork_server_start(struct fork_server *server, struct error *error);
/*
 * Has it hold a command while we do something else. What `config` points to must have been there,
 * unchanged, since the start. The last child must have ended, and fork_server_take follows.
 */
void fork_server_order(const struct fork_server *server, const struct child_config *config);
bool fork_server_take(const struct fork_server *server, struct child *child, struct error *error);
void fork_server_stop(struct fork_server *server);
