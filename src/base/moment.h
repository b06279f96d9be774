/* Points in time as people type and read them, in the local time zone unless they name another. */
#pragma once

#include "base/units.h"

enum moment_kind {
    MOMENT_NONE,
    MOMENT_DATE,        /* `ns` counts from 1970 */
    MOMENT_AGO,         /* the same, but it was typed as an age, which no clock step changes */
    MOMENT_TIME_OF_DAY, /* `ns` counts from local midnight, and the day is still open */
};

struct moment {
    enum moment_kind kind;
    uint64_t ns;
    uint64_t again_ns; /* when the same local time returns as daylight saving ends, or 0 */
};

uint64_t moment_now_ns(void);
struct moment moment_ago(uint64_t age_ns, uint64_t now_ns);

/*
 * Takes "now", "10m ago", "03:12", "yesterday 03:12", "2026-12-30 03:12:05", "@1798600000" and ISO
 * 8601. A local time that daylight saving skips is a usage error, like text that is no time.
 */
bool moment_parse(const char *text, uint64_t now_ns, struct moment *moment, struct error *error);

/* The last time up to `limit_ns`, or the first after it, at which the local clock shows that. */
uint64_t moment_last_until(uint64_t time_of_day_ns, uint64_t limit_ns);
uint64_t moment_first_after(uint64_t time_of_day_ns, uint64_t limit_ns);

/* "2026-12-30 03:12:05+01:00", which moment_parse takes. */
struct units_text moment_text(uint64_t wall_ns);
