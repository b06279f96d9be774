/* The two measurements of a comparison, and the basis on which they are set against each other. */
#pragma once

#include "compare/series.h"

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

/* Which of the sides have something. */
enum presence {
    PRESENT_ON_BOTH,
    PRESENT_BEFORE,
    PRESENT_AFTER,
};
