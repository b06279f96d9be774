/* Goes through the hits that a query selects, with each stack as a list of functions. */
#pragma once

#include "model/sleep_states.h"
#include "profile/query.h"

/* Inlined functions that would go beyond it are left out. */
#define PROFILE_WALK_DEPTH_LIMIT (4 * PROFILE_STACK_LIMIT)

enum walk_frames {
    WALK_REAL_FRAMES,
    WALK_ALL_FRAMES, /* inlined functions too, and PROFILE_TRUNCATED_NAME */
};

/* What has been worked out about one site of the current frame. */
struct walk_site {
    uint32_t function; /* plus one; 0 until it is met */
    bool has_clue;
    struct sleep_clue clue;
};

struct profile_walk {
    struct profile_totals totals;           /* complete at the end of the walk */
    VEC(struct profile_function) functions; /* every one met so far, without labels */

    /* The current hit. */
    const struct profile_hit *hit;
    const struct task_info *task;
    uint32_t stack[PROFILE_WALK_DEPTH_LIMIT]; /* indices into `functions`, innermost first */
    uint32_t depth;                           /* at least 1 */
    uint32_t sampled_level; /* of the innermost real frame: those before it are inlined there */
    uint64_t offsets[PROFILE_WALK_DEPTH_LIMIT];

    const struct profile_query *query;
    enum walk_frames frames;
    const struct frame *frame;
    bool has_python; /* in that frame's profile */
    size_t frames_left, next_hit;
    struct map function_index, task_ids, process_ids;
    struct map namesakes;  /* how many functions have a short name */
    struct map late_names; /* of the frames so far, by profile_site_identity */
    VEC(struct walk_site) sites;
    VEC(uint32_t) inline_functions; /* for each inlined function of the frame: as in `sites` */
};

void profile_walk_init(struct profile_walk *walk, const struct profile_query *query,
                       enum walk_frames frames);
bool profile_walk_next(struct profile_walk *walk);
/* Sets the label of a function that the walk gave, once the walk is over. */
void profile_walk_label(const struct profile_walk *walk, struct profile_function *function);
void profile_walk_free(struct profile_walk *walk);

/* By name, then object. */
int profile_function_compare(const struct profile_function *a, const struct profile_function *b);
