/*
 * Many short-lived tasks as one row. Processes fold by their name and their parent's name (pid 0),
 * threads of one process by their name (tid 0), where at least two share them. Users, cgroups,
 * and the target of --why and its strangers are never mixed. `folded` counts the members; `ppid` is
 * 0 unless they had the same parent.
 *
 * A folded row's id depends only on what its members share, so it is the same from frame to frame.
 * Counts, profile hits and keys that name a task follow their rows. These calls are for frames that
 * are still being filled.
 */
#pragma once

#include "model/frame.h"

#define FOLD_LIFETIME_NS (250 * NS_PER_MS)
#define FOLD_POOL_NAME "(other tasks)"
#define FOLD_THREAD_POOL_NAME "(other threads)"

/* Folds what was born within the frame and ended less than FOLD_LIFETIME_NS later. */
void fold_short_lived(struct frame *frame);
/* Folds whatever has ended. */
void fold_ended(struct frame *frame);

/*
 * Keeps the `ended_limit` ended rows with the most CPU time, and then at most about `limit` rows in
 * all. The rest go to one row named FOLD_POOL_NAME or, for the ended threads of a process that
 * lives on, to its row FOLD_THREAD_POOL_NAME. Returns whether any did.
 */
bool fold_pool_smallest(struct frame *frame, size_t ended_limit, size_t limit);

/* Adds the members of `other` to the folded row of the same id. */
void fold_join(struct task_info *folded, const struct task_info *other);
