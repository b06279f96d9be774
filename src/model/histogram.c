#include "model/histogram.h"

#include <string.h>

static struct histogram *widened(struct histogram *old, struct arena *arena, unsigned first,
                                 unsigned end)
{
    if (old) {
        first = (unsigned)u64_min(first, old->first);
        end = (unsigned)u64_max(end, old->first + old->count);
        if (end - first == old->count)
            return old;
    }
    struct histogram *wide = arena_alloc(arena, sizeof *wide + (end - first) * sizeof(uint64_t));
    wide->first = first;
    wide->count = end - first;
    if (old)
        memcpy(wide->buckets + (old->first - first), old->buckets, old->count * sizeof(uint64_t));
    return wide;
}

struct histogram *histogram_add(struct histogram *histogram, struct arena *arena, unsigned first,
                                unsigned count, const uint64_t *buckets)
{
    for (; count > 0 && buckets[0] == 0; count--) {
        buckets++;
        first++;
    }
    while (count > 0 && buckets[count - 1] == 0)
        count--;
    if (count == 0)
        return histogram;
    histogram = widened(histogram, arena, first, first + count);
    uint64_t *sums = histogram->buckets + (first - histogram->first);
    for (unsigned i = 0; i < count; i++)
        sums[i] = u64_sum(sums[i], buckets[i]);
    return histogram;
}

uint64_t histogram_at(const struct histogram *histogram, unsigned bucket)
{
    bool held = histogram && bucket - histogram->first < histogram->count;
    return held ? histogram->buckets[bucket - histogram->first] : 0;
}

uint64_t histogram_total(const struct histogram *histogram)
{
    uint64_t total = 0;
    for (unsigned i = 0; histogram && i < histogram->count; i++)
        total = u64_sum(total, histogram->buckets[i]);
    return total;
}

uint64_t histogram_bucket_start_ns(unsigned bucket)
{
    if (bucket == 0)
        return 0;
    uint64_t doubling = UINT64_C(1) << (HISTOGRAM_FIRST_BIT + (bucket - 1) / 3);
    uint64_t fours = (doubling / 4 * ((bucket - 1) % 3) + 2) / 3; /* buckets ignore two low bits */
    return doubling + fours * 4;
}

struct percentile histogram_percentile(const struct histogram *histogram, unsigned percent,
                                       uint64_t longest_ns)
{
    uint64_t total = histogram_total(histogram);
    if (total == 0)
        return (struct percentile){0};
    uint64_t rank = total / 100 * percent + (total % 100 * percent + 99) / 100;
    if (rank == total && longest_ns != UINT64_MAX)
        return (struct percentile){longest_ns, longest_ns, longest_ns};
    unsigned bucket = histogram->first;
    for (uint64_t seen = histogram->buckets[0]; seen < rank;)
        seen = u64_sum(seen, histogram_at(histogram, ++bucket));
    uint64_t start_ns = histogram_bucket_start_ns(bucket);
    uint64_t end_ns = histogram_bucket_start_ns(bucket + 1);
    /* The last bucket also holds all that is longer. */
    if (bucket == HISTOGRAM_BUCKETS - 1 && longest_ns != UINT64_MAX)
        end_ns = u64_max(end_ns, longest_ns);
    return (struct percentile){u64_min(start_ns + (end_ns - start_ns) / 2, longest_ns),
                               u64_min(start_ns, longest_ns), u64_min(end_ns, longest_ns)};
}
