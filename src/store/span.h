/* The part of a recording that is asked for, by the wall clock. */
#pragma once

#include "base/moment.h"

/* All zeroes is the whole of it. */
struct span {
    struct moment from, to;
    uint64_t now_ns; /* when it was asked for */
};

static inline bool span_is_whole(const struct span *span)
{
    return span->from.kind == MOMENT_NONE && span->to.kind == MOMENT_NONE;
}

/*
 * Gives each time of day its day, and an open end the most distant time. The recording began at
 * `first_ns`, and ended at `last_ns`, which is 0 if that is not known.
 */
void span_settle(struct span *span, uint64_t first_ns, uint64_t last_ns);

/* Says that recording `name`, which runs between those times, has nothing in the span. False. */
bool span_refuse(const struct span *span, const char *name, uint64_t first_ns, uint64_t last_ns,
                 struct error *error);
