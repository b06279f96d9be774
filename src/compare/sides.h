/* The two measurements of a comparison, and the basis on which they are set against each other. */
#pragma once

#include "compare/series.h"
#include "profile/diff.h"

/* Everything is borrowed, and nothing is NULL. */
struct side {
    const struct run_info *run;
    const struct series *series;
    struct frame *summary;
};

enum basis {
    BASIS_RUN, /* both sides launched a command */
    BASIS_SECOND,
};

struct sides {
    struct side before, after;
    bool paired; /* their runs were made in turns */
};

static inline enum basis sides_basis(const struct sides *sides)
{
    return sides->before.run->launched && sides->after.run->launched ? BASIS_RUN : BASIS_SECOND;
}

/* Its weights count for each run or each second. `side` must outlive the result. */
static inline struct profile_side side_profile(const struct side *side, enum basis basis)
{
    return (struct profile_side){
        .query = {.frames = &side->summary, .frame_count = 1},
        .divisor = basis == BASIS_RUN ? (double)side->series->runs.count : 0,
    };
}

/* Which of the sides have something. */
enum presence {
    PRESENT_ON_BOTH,
    PRESENT_BEFORE,
    PRESENT_AFTER,
};

static inline enum presence presence_of_function(const struct profile_change *change)
{
    return change->inclusive_before == 0  ? PRESENT_AFTER
           : change->inclusive_after == 0 ? PRESENT_BEFORE
                                          : PRESENT_ON_BOTH;
}
