/* How much each column of the total varied from interval to interval. */
#pragma once

#include "base/map.h"
#include "table/column.h"

struct spread {
    uint64_t count;
    double least, most, mean;
    double squares; /* the sum of squared distances from the mean */
    bool approximate;
};

/* All zeroes is an empty one. */
struct spreads {
    VEC(struct spread) list;
    struct map index_of_column;
};

/* Passes over an interval that was cut short, since its rates are mostly noise. */
void spreads_add(struct spreads *spreads, const struct columns *columns);
/* NULL where fewer than two intervals had a value. */
const struct spread *spreads_find(const struct spreads *spreads, const struct column *column);
void spreads_free(struct spreads *spreads);

/* The sample standard deviation, as a percentage of the mean. */
double spread_percent(const struct spread *spread);
