/* Goes through the hits that a query selects, with each stack as a list of functions. */
#pragma once

#include "profile/query.h"

struct profile_walk {
    struct profile_totals totals;           /* complete at the end of the walk */
    VEC(struct profile_function) functions; /* every one met so far */

    /* The current hit. */
    const struct profile_hit *hit;
    const struct task_info *task;
    uint32_t stack[PROFILE_STACK_LIMIT]; /* indices into `functions`, innermost first */
    uint32_t depth;                      /* at least 1 */
    uint64_t offsets[PROFILE_STACK_LIMIT];

    const struct profile_query *query;
    const struct frame *frame;
    size_t frames_left, next_hit;
    struct map function_index, task_ids, process_ids;
    VEC(uint32_t) site_functions; /* for each site of the frame, its function + 1, or 0 */
};

void profile_walk_init(struct profile_walk *walk, const struct profile_query *query);
bool profile_walk_next(struct profile_walk *walk);
void profile_walk_free(struct profile_walk *walk);

/* By name, then object. */
int profile_function_compare(const struct profile_function *a, const struct profile_function *b);
