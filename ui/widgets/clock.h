/* Wall-clock times as the screen shows them, in the local time zone. */
#pragma once

#include "base/units.h"

enum clock_text_kind {
    CLOCK_TEXT_SECOND, /* "03:12:05" */
    CLOCK_TEXT_MINUTE, /* "03:12" */
    CLOCK_TEXT_DAY,    /* "Wed 30 Dec" */
    CLOCK_TEXT_DATED,  /* "2026-12-30 03:12:05" */
};

/* A time that the end of daylight saving makes ambiguous has its offset: "02:30+02". */
struct units_text clock_text(uint64_t wall_ns, enum clock_text_kind kind);
/* The seconds since 1970 that the local clock shows. */
int64_t clock_local_s(uint64_t wall_ns);
/* Numbers the local days. */
int64_t clock_day(uint64_t wall_ns);
