#include "profile/query.h"

double profile_share(const struct profile_totals *totals, uint64_t weight)
{
    return totals->weight ? (double)weight / (double)totals->weight : 0;
}

double profile_rate(const struct profile_totals *totals, uint64_t weight)
{
    if (!totals->setup || !totals->elapsed_ns)
        return 0;
    double scale = totals->setup->unit == WEIGHT_EVENTS ? (double)NS_PER_S : 100;
    return scale * (double)weight / (double)totals->elapsed_ns;
}
