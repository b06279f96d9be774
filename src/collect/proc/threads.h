/* The threads of one process as /proc shows them, each with the baseline of its account. */
#pragma once

#include "collect/proc/thread_state.h"

/* Gives the zeroes of a thread that was charged nothing their quality, or false if not known. */
bool proc_thread_read_as_idle(const struct polled_thread *thread, const struct interval *interval,
                              struct usage *usage);
/*
 * Reads the threads that have run, and adds what they did to the interval. Returns false if it got
 * to `until_ns` first: call it again.
 */
bool proc_threads_poll(struct proc_threads *known, struct thread_poll *poll, uint64_t until_ns);
/* The process has gone. */
void proc_threads_end(struct proc_threads *known, struct thread_poll *poll);
void proc_threads_free(struct proc_threads *known);
const struct polled_thread *proc_threads_find(const struct proc_threads *known,
                                              const struct task *task);

/* What a stat file has. CPU time is from ticks, so it is an estimate. */
struct usage proc_usage_of(const struct proc_usage *stat);
/* After a failed read of /proc: reports the loss, unless the task had simply gone. */
void proc_note_failure(const struct context *context, struct interval *interval);
