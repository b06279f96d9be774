/* The mean, spread and range of each quantity over the runs of a command. */
#pragma once

#include "compare/quantity.h"
#include "compare/series.h"
#include "compare/statistics.h"

struct run_figures {
    size_t count; /* of the runs in which it had a value */
    struct description description;
    struct value mean; /* with the worst quality of those runs, or the reason why there are none */
};

struct runs {
    size_t count;
    quantity_list quantities;
    VEC(struct run_figures) figures; /* one for each quantity */
};

/* Overwrites `runs`, which borrows text from the other two. */
void runs_build(struct runs *runs, const struct run_info *run, const struct series *series);
void runs_free(struct runs *runs);

struct run_figures runs_describe(const struct series *series, const struct quantity *quantity);
