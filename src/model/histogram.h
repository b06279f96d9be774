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
/* The middle of the bucket that holds that percentile; 0 for an empty histogram. */
uint64_t histogram_percentile_ns(const struct histogram *histogram, unsigned percent);
