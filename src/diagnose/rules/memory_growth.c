/*
 * A process's resident memory grew steadily over the recent intervals: each third of them has more
 * than a tenth of the growth, and what was given back is less than a quarter of it.
 */
#include <math.h>

#include "diagnose/rule.h"

#define LEAST_INTERVALS 6

bool rule_memory_growth(const struct subject *subject, struct finding *finding)
{
    const struct past *past = &subject->past;
    if (subject->row->pid <= 0 || past->count < LEAST_INTERVALS)
        return false;
    double thirds[3] = {0}, given_back = 0, span_ns = 0;
    for (size_t age = 0; age < past->count; age++) {
        /* Most rows did not grow in the newest third, so the older intervals need not be read. */
        if (age * 3 >= past->count && thirds[0] <= 0)
            return false;
        struct past_interval interval = past->read(past->source, subject->row->key, age);
        double rate = interval.rss_change_bytes_per_s;
        double bytes = isnan(rate) ? 0 : rate * interval.elapsed_ns / (double)NS_PER_S;
        thirds[age * 3 / past->count] += bytes;
        given_back += fmax(-bytes, 0);
        span_ns += interval.elapsed_ns;
    }
    double grown = thirds[0] + thirds[1] + thirds[2];
    finding->growth_bytes_per_s = grown / span_ns * (double)NS_PER_S;
    return fmin(thirds[0], fmin(thirds[1], thirds[2])) > grown / 10 && grown > 4 * given_back &&
           finding->growth_bytes_per_s < 0x1p63; /* a damaged recording can hold any number */
}
