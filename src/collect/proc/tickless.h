/*
 * CPU time on nohz_full CPUs. A thread that runs alone there is billed about once a second. From
 * Linux 5.16, reading its own stat file bills it at once, and does not interrupt its CPU.
 */
#pragma once

#include "collect/proc/runq.h"
#include "collect/proc/thread_state.h"

/* Bills the known threads that may be running on such a CPU. Comes before the process is read. */
void tickless_refresh(struct proc_threads *known, const struct thread_poll *poll);
/*
 * Bills a thread that turns out to be running on one, and returns whether its account must be read
 * again. `thread` is NULL for a new one.
 */
bool tickless_refresh_late(struct thread_poll *poll, const struct polled_thread *thread, pid_t tid,
                           const struct proc_stat *stat);
/*
 * Returns true if the CPU time in `added` is that of the span. Otherwise it is made an estimate.
 * `thread` has been brought up to date.
 */
bool tickless_correct(struct thread_poll *poll, struct polled_thread *thread,
                      const struct runq_span *span, bool changed_cpu, struct usage *added);
