#include "base/moment.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <time.h>

enum {
    DAY_S = 86400,
    LAST_YEAR = 2200, /* nanoseconds since 1970 stay below 2^63 */
};

uint64_t moment_now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return (uint64_t)now.tv_sec * NS_PER_S + (uint64_t)now.tv_nsec;
}

struct moment moment_ago(uint64_t age_ns, uint64_t now_ns)
{
    return (struct moment){.kind = MOMENT_AGO, .ns = u64_excess(now_ns, age_ns)};
}

static long zone_offset_s(time_t seconds)
{
    struct tm local = {0};
    localtime_r(&seconds, &local);
    return local.tm_gmtoff;
}

static uint64_t to_ns(time_t seconds, uint64_t fraction_ns)
{
    return seconds < 0 ? 0 : (uint64_t)seconds * NS_PER_S + fraction_ns;
}

/*
 * When the local clock shows what UTC shows at `shown`: twice, once, or never. For never, times[0]
 * is when it would have if it had not been put forward.
 */
static size_t find_local(time_t shown, time_t times[2])
{
    long before = zone_offset_s(shown - DAY_S), after = zone_offset_s(shown + DAY_S);
    times[0] = shown - before;
    size_t count = zone_offset_s(shown - before) == before;
    if (after != before && zone_offset_s(shown - after) == after)
        times[count++] = shown - after;
    return count;
}

static void find_nearest(uint64_t time_of_day_ns, uint64_t limit_ns, uint64_t *last_ns,
                         uint64_t *next_ns)
{
    tzset();
    time_t today = (time_t)(limit_ns / NS_PER_S / DAY_S);
    *last_ns = 0;
    *next_ns = UINT64_MAX;
    for (time_t day = today - 2; day <= today + 2; day++) {
        time_t times[2];
        size_t count = find_local(day * DAY_S + (time_t)(time_of_day_ns / NS_PER_S), times);
        for (size_t i = 0; i < u64_max(count, 1); i++) {
            uint64_t ns = to_ns(times[i], time_of_day_ns % NS_PER_S);
            if (ns <= limit_ns)
                *last_ns = u64_max(*last_ns, ns);
            else
                *next_ns = u64_min(*next_ns, ns);
        }
    }
}

uint64_t moment_last_until(uint64_t time_of_day_ns, uint64_t limit_ns)
{
    uint64_t last_ns, next_ns;
    find_nearest(time_of_day_ns, limit_ns, &last_ns, &next_ns);
    return last_ns;
}

uint64_t moment_first_after(uint64_t time_of_day_ns, uint64_t limit_ns)
{
    uint64_t last_ns, next_ns;
    find_nearest(time_of_day_ns, limit_ns, &last_ns, &next_ns);
    return next_ns;
}

struct units_text moment_text(uint64_t wall_ns)
{
    tzset();
    time_t seconds = (time_t)(wall_ns / NS_PER_S);
    struct tm local = {0};
    localtime_r(&seconds, &local);
    struct units_text result = {0};
    size_t length = strftime(result.text, sizeof result.text, "%Y-%m-%d %H:%M:%S", &local);
    long minutes = labs(local.tm_gmtoff) / 60;
    snprintf(result.text + length, sizeof result.text - length, "%c%02ld:%02ld",
             local.tm_gmtoff < 0 ? '-' : '+', minutes / 60, minutes % 60);
    return result;
}

/* Each of these moves *at past what it accepts. */

static bool take(const char **at, const char *letters)
{
    bool found = **at && strchr(letters, **at);
    *at += found;
    return found;
}

static bool take_number(const char **at, int least_digits, int most_digits, int limit, int *number)
{
    int digits = 0;
    for (*number = 0; digits < most_digits && isdigit((unsigned char)**at); digits++)
        *number = *number * 10 + *(*at)++ - '0';
    return digits >= least_digits && *number <= limit;
}

/* "03:12", "3:12:05.25"; if `compact`, "031205". */
static bool take_time_of_day(const char **at, bool compact, uint64_t *ns)
{
    int hour, minute, second = 0;
    if (!take_number(at, compact ? 2 : 1, 2, 23, &hour) || !(compact || take(at, ":")) ||
        !take_number(at, 2, 2, 59, &minute))
        return false;
    bool has_seconds = compact ? isdigit((unsigned char)**at) : take(at, ":");
    if (has_seconds && !take_number(at, 2, 2, 60, &second))
        return false;
    *ns = (uint64_t)(hour * 3600 + minute * 60 + second) * NS_PER_S;
    if (!has_seconds || !take(at, ".,"))
        return true;
    const char *fraction = *at;
    for (uint64_t unit_ns = NS_PER_S / 10; isdigit((unsigned char)**at); unit_ns /= 10)
        *ns += unit_ns * (uint64_t)(*(*at)++ - '0');
    return *at > fraction;
}

/* "2026-12-30", or compact, "20261230". Gives its midnight in UTC. */
static bool take_date(const char **at, bool *compact, time_t *midnight)
{
    int year, month, day;
    if (!take_number(at, 4, 4, LAST_YEAR, &year))
        return false;
    *compact = !take(at, "-");
    if (!take_number(at, 2, 2, 12, &month) || !(*compact || take(at, "-")) ||
        !take_number(at, 2, 2, 31, &day))
        return false;
    struct tm date = {.tm_year = year - 1900, .tm_mon = month - 1, .tm_mday = day};
    *midnight = timegm(&date);
    return date.tm_mon == month - 1; /* timegm turns February 30 into March 2 */
}

/* "Z", "UTC", "+01", "+0100", "+01:00". */
static bool take_zone(const char **at, long *offset_s)
{
    *offset_s = 0;
    take(at, " ");
    if (strncasecmp(*at, "UTC", 3) == 0) {
        *at += 3;
        return true;
    }
    if (take(at, "Zz"))
        return true;
    long sign = **at == '-' ? -1 : 1;
    int hours, minutes = 0;
    if (!take(at, "+-") || !take_number(at, 2, 2, 23, &hours) ||
        ((take(at, ":") || **at) && !take_number(at, 2, 2, 59, &minutes)))
        return false;
    *offset_s = sign * (hours * 3600L + minutes * 60L);
    return true;
}

static bool refuse(const char *text, struct error *error)
{
    return error_usage(error,
                       "'%.60s' is not a time such as '10m ago', 03:12, '2026-12-30 03:12:05' or "
                       "2026-12-30T03:12:05Z",
                       text);
}

static bool parse_date(const char *text, struct moment *moment, struct error *error)
{
    const char *at = text;
    bool compact;
    time_t shown;
    uint64_t ns = 0;
    if (!take_date(&at, &compact, &shown) ||
        (*at && !(take(&at, "Tt ") && take_time_of_day(&at, compact, &ns))))
        return refuse(text, error);
    bool has_time = strpbrk(text, "Tt ") != NULL, has_zone = *at != '\0';
    long offset_s = 0;
    if (has_zone && (!take_zone(&at, &offset_s) || *at))
        return refuse(text, error);
    shown += (time_t)(ns / NS_PER_S);
    tzset();
    time_t times[2] = {shown - offset_s};
    size_t count = has_zone ? 1 : find_local(shown, times);
    if (count == 0 && has_time)
        return error_usage(error,
                           "'%.60s' does not exist in this time zone, since the clocks were put "
                           "forward over it; by the old time it would be '%s'",
                           text, moment_text(to_ns(times[0], 0)).text);
    *moment = (struct moment){MOMENT_DATE, to_ns(times[0], ns % NS_PER_S),
                              count == 2 ? to_ns(times[1], ns % NS_PER_S) : 0};
    return true;
}

/* Puts the local date in the place of "today" or "yesterday". False if the text has neither. */
static bool spell_out_day(const char *text, uint64_t now_ns, char *date, size_t size)
{
    bool yesterday = strncasecmp(text, "yesterday", strlen("yesterday")) == 0;
    if (!yesterday && strncasecmp(text, "today", strlen("today")) != 0)
        return false;
    const char *rest = text + strlen(yesterday ? "yesterday" : "today");
    tzset();
    time_t now = (time_t)(now_ns / NS_PER_S);
    time_t shown = now + zone_offset_s(now) - (yesterday ? DAY_S : 0);
    size_t length = strftime(date, size, "%Y-%m-%d", gmtime_r(&shown, &(struct tm){0}));
    return (!*rest || *rest == ' ') &&
           (size_t)snprintf(date + length, size - length, "%s", rest) < size - length;
}

/* "@1798600000.5": seconds since 1970. */
static bool parse_epoch(const char *text, struct moment *moment, struct error *error)
{
    uint64_t ns;
    if (text[1 + strspn(text + 1, "0123456789.")] ||
        !units_parse_time(text + 1, NS_PER_S, &ns, NULL))
        return refuse(text, error);
    *moment = (struct moment){.kind = MOMENT_DATE, .ns = ns};
    return true;
}

bool moment_parse(const char *text, uint64_t now_ns, struct moment *moment, struct error *error)
{
    char date[64], age[64];
    if (spell_out_day(text, now_ns, date, sizeof date))
        return parse_date(date, moment, error);
    if (*text == '@')
        return parse_epoch(text, moment, error);
    size_t length = strlen(text), age_length = u64_excess(length, strlen("ago"));
    uint64_t ns = 0;
    if (age_length && age_length < sizeof age && strcasecmp(text + age_length, "ago") == 0) {
        snprintf(age, sizeof age, "%.*s", (int)(age_length - (text[age_length - 1] == ' ')), text);
        if (!units_parse_time(age, NS_PER_S, &ns, error))
            return false;
    } else if (strcasecmp(text, "now") != 0) {
        const char *at = text;
        if (!take_time_of_day(&at, false, &ns) || *at)
            return parse_date(text, moment, error);
        *moment = (struct moment){.kind = MOMENT_TIME_OF_DAY, .ns = ns};
        return true;
    }
    *moment = moment_ago(ns, now_ns);
    return true;
}
