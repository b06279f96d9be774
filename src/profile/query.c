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

bool profile_is_empty(const struct profile_totals *totals)
{
    return !totals->samples && !totals->weight;
}

const char *profile_why_empty(const struct profile_totals *totals)
{
    const struct profile_setup *setup = totals->setup;
    if (!setup || !profile_is_empty(totals))
        return NULL;
    if (totals->hidden_samples)
        return "all samples are in hidden code";
    if (totals->lost)
        return "the samples were lost: raise --mmap-pages, or sample less densely";
    if (setup->unit == WEIGHT_WAIT_NS)
        return "no such wait began: a thread that was asleep from the start is seen only once it "
               "has run";
    if (setup->unit == WEIGHT_CPU_NS)
        return setup->user_only
                   ? "too little CPU time in user mode for one sample, and the kernel is not "
                     "sampled"
                   : "too little CPU time for one sample: raise -F, or watch for longer";
    if (totals->throttled)
        return "the kernel throttled the event: sample less densely";
    return setup->user_only ? "the event was not seen often enough in user mode for one sample, "
                              "and the kernel is not sampled"
                            : "the event was not seen often enough for one sample: try -c 1, or "
                              "watch for longer";
}
