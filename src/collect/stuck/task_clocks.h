/*
 * /proc/PID/sched says when a task last ran, but on a clock that each CPU keeps for itself and that
 * stands still during interrupts and stolen time. Only a thread on that CPU can read the clock.
 */
#pragma once

#include "base/cpulist.h"
#include "os/os.h"

struct task_clocks;

/* Has a thread visit those of the CPUs that we may use. NULL on a scripted kernel. */
struct task_clocks *task_clocks_compare(const struct os *os, clockid_t clock,
                                        const struct cpulist *cpus);
/* Each accepts NULL. The thread is not waited for. */
void task_clocks_release(struct task_clocks *clocks);
bool task_clocks_are_read(const struct task_clocks *clocks);
/* From the text of that file to the run's clock, modulo 2^64. False if the CPU was not visited. */
bool task_clocks_last_run(const struct task_clocks *clocks, int cpu, const char *sched,
                          uint64_t *time_ns);
