/* Frames for tests: built by hand in a few lines, or at random from a seed. */
#pragma once

#include "model/run.h"

/*
 * An empty frame of one second, the `seq`th of its run, with plain events named in a list such as
 * "page-faults,context-switches". Add to its `fields` before it has rows.
 */
struct frame *frames_begin(uint64_t seq, const char *event_names);

/*
 * A living process of one thread whose ids are all `pid`, with one count for each event (or NULL
 * for zeroes). The total grows by as much. Change the row's info to make it anything else.
 */
struct task_row *frames_task(struct frame *frame, int32_t pid, const char *name, uint64_t cpu_ns,
                             const uint64_t *counts);
#define COUNTS(...) ((const uint64_t[]){__VA_ARGS__})

/* A key of FIELD_QUEUED_BEHIND. */
#define CPU_AND_TASK(cpu, task_name)                                                               \
    KEY_OF({.number = (cpu)}, {.task = &(struct task_key){.name = (task_name)}})

/* Gives a field an exact value. */
void frames_set(struct frame *frame, struct task_row *task, enum field_id id, uint64_t value);
/* Another thread of the process `pid`, which the frame has already. */
struct task_row *frames_thread(struct frame *frame, int32_t pid, int32_t tid, uint64_t cpu_ns);

/*
 * Samples of the task added last, in `stack`: function names, innermost first ("leaf,main"), of an
 * object "app". Starts a 1000 Hz cpu-clock profile if there is none, so a sample weighs 1 ms.
 */
void frames_samples(struct frame *frame, const char *stack, uint64_t samples);

/* A run of the whole machine with the frame's events. The caller frees it. */
struct run_info frames_run(const struct frame *frame);

/* A number below `bound`. The same state gives the same numbers everywhere. */
uint64_t frames_random_below(uint64_t *state, uint64_t bound);

/*
 * A sealed frame that keeps every promise of model/frame.h, and is awkward otherwise: events come
 * and go, cells have every quality, names hold any bytes, tasks are born and end.
 */
struct frame *frames_random(uint64_t *state, uint64_t seq);

bool frames_rows_add_up(const struct frame *frame);
/* The first task of that name, or NULL. */
const struct task_row *frames_find_task(const struct frame *frame, const char *name);
