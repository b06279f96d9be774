/*
 * A running sum of frames: the summary, the totals view, a profile's window, folded stacks.
 *
 * Events are matched by name, tasks by id (the newest description wins) and other rows by key. A
 * row that a frame does not list did nothing in it. A cell that had a value only part of the time
 * is estimated, and an event's measured_ns says for how long (but see model/gaps.h). A level event
 * holds its mean over time, in the total and the CPUs. Rows add up as they do in a frame.
 *
 * Fields combine as their kinds say (model/field.h). Work keeps the label that it was done under:
 * a task whose process name, user or cgroup changed has one row for each, all with its id, and all
 * but the latest are `relabelled`.
 *
 * Memory is bounded, and no count or weight is ever dropped to keep it so. Past SUM_TASK_LIMIT rows
 * ended tasks are folded by name and parent, and the smallest of them pooled (model/fold.h); past
 * its limit a profile loses detail in its lightest hits (model/profile_merge.h). A note says so.
 */
#pragma once

#include "model/frame.h"

#define SUM_TASK_LIMIT 4096

/* Limits for sum_create. */
#define SUM_NO_PROFILE ((size_t)0)
#define SUM_SMALL_PROFILE ((size_t)4 << 20)
#define SUM_LARGE_PROFILE ((size_t)64 << 20)

struct sum;

struct sum *sum_create(size_t profile_limit_bytes);
/* Accepts NULL. */
void sum_destroy(struct sum *sum);
/* From now on, tasks that did nothing get rows too. */
void sum_keep_idle(struct sum *sum);
/* Leaves out the frames' unasked fields, until a frame has them as asked for. */
void sum_skip_unasked(struct sum *sum);
void sum_clear(struct sum *sum);

/*
 * Copies what it needs; a site that is pending now stays pending in the sum. Weights of different
 * events do not add, so the profile starts afresh when the sampled event changes.
 */
void sum_add(struct sum *sum, const struct frame *frame);

/* The sum so far as a sealed frame for the caller to release, or NULL if nothing was added. */
struct frame *sum_snapshot(const struct sum *sum);
/* The same without the cost of a copy: it leaves the sum empty. */
struct frame *sum_take(struct sum *sum);
