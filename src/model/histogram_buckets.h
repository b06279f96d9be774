/* The buckets of a histogram of durations. The BPF program shares this, so it includes nothing. */
#pragma once

/* Three to each doubling from 256 ns, so a bucket's middle is within 17% of all that it holds. */
#define HISTOGRAM_BUCKETS 80
#define HISTOGRAM_FIRST_BIT 8

static inline unsigned histogram_bucket(unsigned long long ns)
{
    if (ns >> HISTOGRAM_FIRST_BIT == 0)
        return 0;
    unsigned bit = 0;
    for (unsigned step = 32; step > 0; step /= 2)
        if (ns >> (bit + step))
            bit += step;
    unsigned third = (unsigned)(((ns - (1ULL << bit)) >> 2) * 3 >> (bit - 2));
    unsigned bucket = 1 + (bit - HISTOGRAM_FIRST_BIT) * 3 + third;
    return bucket < HISTOGRAM_BUCKETS ? bucket : HISTOGRAM_BUCKETS - 1;
}
