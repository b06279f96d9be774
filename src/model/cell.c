#include "model/cell.h"

const char *quality_word(enum quality quality)
{
    static const char *const words[] = {
        [QUALITY_EXACT] = "exact",
        [QUALITY_USER_ONLY] = "user-only",
        [QUALITY_SCALED] = "scaled",
        [QUALITY_ESTIMATED] = "estimated",
        [QUALITY_NOT_COUNTED] = "not-counted",
        [QUALITY_UNSUPPORTED] = "unsupported",
        [QUALITY_DENIED] = "denied",
    };
    return words[quality];
}

struct cell cell_add(struct cell a, struct cell b)
{
    bool partial = quality_has_value(a.quality) != quality_has_value(b.quality);
    return (struct cell){u64_sum(a.value, b.value),
                         partial ? QUALITY_ESTIMATED : quality_worse(a.quality, b.quality)};
}

struct cell cell_scale(uint64_t count, uint64_t enabled_ns, uint64_t running_ns)
{
    if (running_ns >= enabled_ns)
        return (struct cell){count, QUALITY_EXACT};
    if (running_ns == 0)
        return (struct cell){0, QUALITY_NOT_COUNTED};
    long double scaled = (long double)count * enabled_ns / running_ns + 0.5L;
    return (struct cell){scaled < 0x1p64L ? (uint64_t)scaled : UINT64_MAX, QUALITY_SCALED};
}
