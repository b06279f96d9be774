/* Enters every thread of the target in the registry, in steps short enough for the loop. */
#pragma once

#include "task/scope.h"

struct thread_walk {
    pid_list pids;
    pid_list tids; /* of the process before `next_pid` */
    size_t next_pid, next_tid;
};

void thread_walk_begin(struct thread_walk *walk, const struct scope *scope);
/* Looks at one process or thread. Returns false if none was left. */
bool thread_walk_step(struct thread_walk *walk, const struct scope *scope, uint64_t now_ns);
void thread_walk_free(struct thread_walk *walk);
