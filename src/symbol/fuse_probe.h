/*
 * Once a FUSE server has taken a request, not even SIGKILL ends the wait for its answer, and a
 * thread that waits so keeps ratetop from ever exiting. So a process of its own asks first.
 */
#pragma once

#include <sys/types.h>

#include "base/common.h"

/* Whether device 0:`minor` is a FUSE mount, in that process's view or ours. */
bool fuse_serves(const char *proc_root, pid_t pid, uint32_t minor);
/* Returns once a child has opened the file and heard from its server, which may be never. */
void fuse_probe(int (*open_file)(const void *context), const void *context);
