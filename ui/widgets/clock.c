#include "ui/widgets/clock.h"

#include <time.h>

#define DAY_S 86400

static struct tm local_time(time_t seconds)
{
    struct tm local = {0};
    localtime_r(&seconds, &local);
    return local;
}

static bool comes_twice(time_t seconds)
{
    long offset = local_time(seconds).tm_gmtoff;
    for (time_t away = -DAY_S; away <= DAY_S; away += (time_t)2 * DAY_S) {
        long other = local_time(seconds + away).tm_gmtoff;
        if (other != offset && local_time(seconds + offset - other).tm_gmtoff == other)
            return true;
    }
    return false;
}

struct units_text clock_text(uint64_t wall_ns, enum clock_text_kind kind)
{
    time_t seconds = (time_t)(wall_ns / NS_PER_S);
    struct tm local = local_time(seconds);
    struct units_text result = {""};
    char *text = result.text;
    size_t size = sizeof result.text;
    size_t length = kind == CLOCK_TEXT_SECOND   ? strftime(text, size, "%T", &local)
                    : kind == CLOCK_TEXT_MINUTE ? strftime(text, size, "%R", &local)
                    : kind == CLOCK_TEXT_DAY    ? strftime(text, size, "%a %d %b", &local)
                                                : strftime(text, size, "%F %T", &local);
    if (kind == CLOCK_TEXT_DAY || !comes_twice(seconds))
        return result;
    length += strftime(text + length, size - length, "%z", &local);
    if (local.tm_gmtoff % 3600 == 0)
        text[length - 2] = '\0';
    return result;
}

int64_t clock_local_s(uint64_t wall_ns)
{
    time_t seconds = (time_t)(wall_ns / NS_PER_S);
    return seconds + local_time(seconds).tm_gmtoff;
}

int64_t clock_day(uint64_t wall_ns)
{
    return clock_local_s(wall_ns) / DAY_S;
}
