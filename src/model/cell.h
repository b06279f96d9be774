/* One measured value with how far it can be trusted, and the arithmetic that keeps that honest. */
#pragma once

#include "base/common.h"

/* From best to worst. From QUALITY_NOT_COUNTED on there is no value. Recordings store these. */
enum quality {
    QUALITY_EXACT,
    QUALITY_USER_ONLY,
    QUALITY_SCALED,
    QUALITY_ESTIMATED,
    QUALITY_NOT_COUNTED,
    QUALITY_UNSUPPORTED,
    QUALITY_DENIED,
};

struct cell {
    uint64_t value; /* 0 where the quality says that there is none */
    enum quality quality;
};

static inline bool quality_has_value(enum quality quality)
{
    return quality < QUALITY_NOT_COUNTED;
}

static inline enum quality quality_worse(enum quality a, enum quality b)
{
    return a > b ? a : b;
}

/* "exact", "user-only", "scaled", "estimated", "not-counted", "unsupported" or "denied". */
const char *quality_word(enum quality quality);

/* A value plus no value is the value, estimated. Saturates. */
struct cell cell_add(struct cell a, struct cell b);

/*
 * A count over the whole of `enabled_ns`, from the deltas of a counter that ran for `running_ns`
 * of it. Never ran: not counted. Never enabled (the task did not run): exact.
 */
struct cell cell_scale(uint64_t count, uint64_t enabled_ns, uint64_t running_ns);
