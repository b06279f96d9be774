/* How many durations fell in each bucket of model/histogram_buckets.h. NULL is an empty one. */
#pragma once

#include "base/arena.h"
#include "model/histogram_buckets.h"

/* Holds only the buckets from its first used one to its last. */
struct histogram {
    uint32_t first;
    uint32_t count;
    uint64_t buckets[];
};

/* Adds `count` buckets, the first of which is number `first`. The result replaces `histogram`. */
struct histogram *histogram_add(struct histogram *histogram, struct arena *arena, unsigned first,
                                unsigned count, const uint64_t *buckets);

uint64_t histogram_at(const struct histogram *histogram, unsigned bucket);
uint64_t histogram_total(const struct histogram *histogram);
/* The shortest duration that falls in the bucket; takes HISTOGRAM_BUCKETS too. */
uint64_t histogram_bucket_start_ns(unsigned bucket);

struct percentile {
    uint64_t ns;                /* the middle of its bucket, or the longest duration itself */
    uint64_t least_ns, most_ns; /* equal where it is exact */
};

/* Never above `longest_ns`, which is UINT64_MAX where it is unknown. 0 for an empty histogram. */
struct percentile histogram_percentile(const struct histogram *histogram, unsigned percent,
                                       uint64_t longest_ns);
