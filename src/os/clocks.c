#include "os/clocks.h"

enum {
    ATTEMPTS = 3,
    TIGHT_ENOUGH_NS = 1000,
};

/* The two clocks are read some microseconds apart, and may be slewed differently meanwhile. */
#define SHORTEST_SUSPEND_NS (10 * NS_PER_MS)

static struct clock_pair read_pair(const struct os *os, clockid_t reference, clockid_t clock)
{
    struct clock_pair best = {.error_ns = UINT64_MAX};
    for (int i = 0; i < ATTEMPTS && best.error_ns > TIGHT_ENOUGH_NS; i++) {
        uint64_t before = os_now_ns(os, reference);
        uint64_t value = os_now_ns(os, clock);
        uint64_t half = (os_now_ns(os, reference) - before + 1) / 2;
        if (half < best.error_ns)
            best = (struct clock_pair){value, before + half, half};
    }
    return best;
}

void clocks_read_pairs(const struct os *os, clockid_t reference,
                       struct clock_pair pairs[FRAME_CLOCK_COUNT])
{
    static const clockid_t ids[FRAME_CLOCK_COUNT] = {
        [FRAME_CLOCK_MONOTONIC] = CLOCK_MONOTONIC,
        [FRAME_CLOCK_RAW] = CLOCK_MONOTONIC_RAW,
        [FRAME_CLOCK_BOOT] = CLOCK_BOOTTIME,
        [FRAME_CLOCK_WALL] = CLOCK_REALTIME,
    };
    for (size_t i = 0; i < FRAME_CLOCK_COUNT; i++)
        pairs[i] = read_pair(os, reference, ids[i]);
}

/* The boot clock's lead over the monotonic one, which only a suspend changes. */
static uint64_t boot_lead_ns(const struct clock_pair pairs[FRAME_CLOCK_COUNT])
{
    const struct clock_pair *boot = &pairs[FRAME_CLOCK_BOOT];
    const struct clock_pair *monotonic = &pairs[FRAME_CLOCK_MONOTONIC];
    return (boot->value_ns - boot->reference_ns) - (monotonic->value_ns - monotonic->reference_ns);
}

uint64_t clocks_suspended_ns(const struct clock_pair before[FRAME_CLOCK_COUNT],
                             const struct clock_pair after[FRAME_CLOCK_COUNT])
{
    int64_t gained_ns = (int64_t)(boot_lead_ns(after) - boot_lead_ns(before));
    return gained_ns >= (int64_t)SHORTEST_SUSPEND_NS ? (uint64_t)gained_ns : 0;
}
