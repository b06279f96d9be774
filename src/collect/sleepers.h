/*
 * Keeps true what is listed of tasks that do nothing. No source hears of a sleeper that is moved to
 * another cgroup or whose parent ends, nor of a zombie that is still there, so /proc is asked.
 */
#pragma once

#include "collect/context.h"

/* All zeroes is a round that has ended. */
struct sleepers {
    pid_list strangers; /* among which a chosen process may have zombies from before the attach */
    task_list leaders;
};

/* Begins a round. The `first` one also looks for zombies that the registry cannot know. */
void sleepers_begin(struct sleepers *sleepers, struct context *context, bool first);
/* Looks at one process. Returns false if none was left. */
bool sleepers_step(struct sleepers *sleepers, struct context *context, uint64_t now_ns);
void sleepers_free(struct sleepers *sleepers);
