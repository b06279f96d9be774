#include "base/units.h"

#include <inttypes.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <time.h>

#define DIGITS "0123456789"
#define BLANKS " \t"

struct suffix {
    const char *name;
    uint64_t factor;
};

/* One kind of quantity: its suffixes, up to one without a name, and how errors speak of it. */
struct quantity {
    const char *expected;
    bool whole; /* a fraction is refused, not rounded */
    const struct suffix *suffixes;
    bool any_case;
    bool has_parts; /* as in 1m30s */
};

#define MINUTE_NS (60 * NS_PER_S)
#define HOUR_NS (60 * MINUTE_NS)
#define DAY_NS (24 * HOUR_NS)

/* clang-format off */
static const struct suffix time_suffixes[] = {
    {"ns", 1}, {"us", NS_PER_US}, {"µs", NS_PER_US}, {"ms", NS_PER_MS}, {"msec", NS_PER_MS},
    {"s", NS_PER_S}, {"sec", NS_PER_S}, {"second", NS_PER_S}, {"seconds", NS_PER_S},
    {"m", MINUTE_NS}, {"min", MINUTE_NS}, {"mins", MINUTE_NS}, {"minute", MINUTE_NS},
    {"minutes", MINUTE_NS},
    {"h", HOUR_NS}, {"hr", HOUR_NS}, {"hour", HOUR_NS}, {"hours", HOUR_NS},
    {"d", DAY_NS}, {"day", DAY_NS}, {"days", DAY_NS},
    {"w", 7 * DAY_NS}, {"week", 7 * DAY_NS}, {"weeks", 7 * DAY_NS},
    {0},
};
/* clang-format on */
static const struct suffix count_suffixes[] = {
    {"k", 1000}, {"K", 1000}, {"M", 1000000}, {"G", 1000000000}, {0},
};
static const struct suffix byte_suffixes[] = {
    {"B", 1},
    {"K", 1 << 10},
    {"KB", 1 << 10},
    {"KiB", 1 << 10},
    {"M", 1 << 20},
    {"MB", 1 << 20},
    {"MiB", 1 << 20},
    {"G", 1 << 30},
    {"GB", 1 << 30},
    {"GiB", 1 << 30},
    {"T", UINT64_C(1) << 40},
    {"TB", UINT64_C(1) << 40},
    {"TiB", UINT64_C(1) << 40},
    {0},
};

/* The length of the digits, with at most one point, that `text` starts with. */
static size_t decimal_length(const char *text)
{
    size_t whole = strspn(text, DIGITS);
    if (text[whole] != '.')
        return whole;
    size_t fraction = strspn(text + whole + 1, DIGITS);
    return whole + fraction ? whole + 1 + fraction : 0;
}

/* 0 for an unknown suffix. */
static uint64_t suffix_factor(const struct suffix *suffixes, const char *name, size_t length,
                              bool any_case)
{
    for (const struct suffix *suffix = suffixes; suffix->name; suffix++)
        if (strlen(suffix->name) == length &&
            (any_case ? strncasecmp : strncmp)(suffix->name, name, length) == 0)
            return suffix->factor;
    return 0;
}

/* digits x factor in integers, since a double would lose the last digits. False on overflow. */
static bool multiply_decimal(const char *digits, size_t length, uint64_t factor, uint64_t *product,
                             bool *inexact)
{
    size_t point = strspn(digits, DIGITS);
    uint64_t whole = 0, fraction = 0;
    for (size_t i = 0; i < point; i++)
        if (__builtin_mul_overflow(whole, 10, &whole) ||
            __builtin_add_overflow(whole, digits[i] - '0', &whole))
            return false;
    *inexact = false;
    for (size_t i = length - 1; i > point; i--) {
        fraction += (uint64_t)(digits[i] - '0') * factor;
        *inexact |= fraction % 10 != 0;
        fraction /= 10;
    }
    return !__builtin_mul_overflow(whole, factor, &whole) &&
           !__builtin_add_overflow(whole, fraction, product) && *product <= INT64_MAX;
}

static bool parse_quantity(const struct quantity *quantity, const char *text, uint64_t bare_factor,
                           uint64_t *result, struct error *error)
{
    const char *first = text + strspn(text, BLANKS), *digits = first;
    if (digits[0] == '-' && decimal_length(digits + 1))
        return error_usage(error, "'%.60s' is negative; expected %s", text, quantity->expected);
    uint64_t product = 0, last_factor = UINT64_MAX;
    bool inexact;
    do {
        size_t length = decimal_length(digits);
        const char *suffix = digits + length + strspn(digits + length, BLANKS);
        size_t suffix_length = strcspn(suffix, BLANKS DIGITS);
        const char *rest = suffix + suffix_length + strspn(suffix + suffix_length, BLANKS);
        uint64_t factor = suffix_length ? suffix_factor(quantity->suffixes, suffix, suffix_length,
                                                        quantity->any_case)
                          : digits == first && !*rest ? bare_factor
                                                      : 0;
        if (!length || !factor || factor >= last_factor || (*rest && !quantity->has_parts))
            return error_usage(error, "'%.60s' is not %s", text, quantity->expected);
        uint64_t part;
        if (!multiply_decimal(digits, length, factor, &part, &inexact) ||
            (product += part) > INT64_MAX)
            return error_usage(error, "'%.60s' is too large", text);
        last_factor = factor;
        digits = rest;
    } while (*digits);
    if (inexact && quantity->whole)
        return error_usage(error, "'%.60s' is not a whole number", text);
    if (inexact && product == 0)
        return error_usage(error, "'%.60s' is too small to tell from 0", text);
    *result = product;
    return true;
}

bool units_parse_time(const char *text, uint64_t bare_unit_ns, uint64_t *ns, struct error *error)
{
    static const struct quantity time = {
        "a time such as 250ms, 1.5s or 1m30s (units: ns us ms s m h d)", .suffixes = time_suffixes,
        .has_parts = true};
    return parse_quantity(&time, text, bare_unit_ns, ns, error);
}

bool units_parse_count(const char *text, uint64_t *count, struct error *error)
{
    static const struct quantity number = {"a number such as 997, 10k or 1.5M", .whole = true,
                                           .suffixes = count_suffixes};
    return parse_quantity(&number, text, 1, count, error);
}

bool units_parse_bytes(const char *text, uint64_t *bytes, struct error *error)
{
    static const struct quantity size = {"a size such as 512k or 8M", .suffixes = byte_suffixes,
                                         .any_case = true};
    return parse_quantity(&size, text, 1, bytes, error);
}

bool units_scan_number(const char **cursor, double *number)
{
    const char *text = *cursor;
    size_t length = decimal_length(text);
    if (length && (text[length] == 'e' || text[length] == 'E')) {
        size_t sign = text[length + 1] == '-' || text[length + 1] == '+';
        size_t exponent = strspn(text + length + 1 + sign, DIGITS);
        length += exponent ? 1 + sign + exponent : 0;
    }
    char digits[64]; /* a copy, so that strtod does not read on into "0x1" */
    if (!length || length >= sizeof digits)
        return false;
    snprintf(digits, sizeof digits, "%.*s", (int)length, text);
    uint64_t factor = suffix_factor(count_suffixes, text + length, 1, false);
    double value = (double)(strtold(digits, NULL) * (factor ? factor : 1));
    if (!isfinite(value))
        return false;
    *number = value;
    *cursor += length + (factor != 0);
    return true;
}

PRINTF_LIKE(1, 2)
static struct units_text printed(const char *format, ...)
{
    struct units_text result;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(result.text, sizeof result.text, format, arguments);
    va_end(arguments);
    return result;
}

/* The decimals that give three digits once rounded. */
static int decimals_for(double size)
{
    return size < 9.995 ? 2 : size < 99.95 ? 1 : 0;
}

/* Three digits without trailing zeroes, and a unit. */
static struct units_text trimmed(double number, const char *unit)
{
    struct units_text digits = printed("%.*f", decimals_for(fabs(number)), number);
    size_t length = strlen(digits.text);
    if (strchr(digits.text, '.')) {
        while (digits.text[length - 1] == '0')
            length--;
        length -= digits.text[length - 1] == '.';
    }
    return printed("%.*s%s", (int)length, digits.text, unit);
}

struct units_text units_compact(double number)
{
    double size = fabs(number);
    if (size == 0)
        return printed("0");
    if (size < 0.0095 || !(size < 999.5e18)) /* something is never shown as nothing */
        return size >= 0.00095 && size < 1 ? printed("%.3f", number) : printed("%.0e", number);
    if (size < 999.5)
        return trimmed(number, "");
    const char *prefix = "kMGTPE";
    for (size /= 1000; size >= 999.5 && prefix[1]; size /= 1000)
        prefix++;
    return printed("%.*f%c", decimals_for(size), copysign(size, number), *prefix);
}

static struct units_text with_commas(const char *plain)
{
    struct units_text result = {0};
    size_t length = 0;
    if (*plain == '-')
        result.text[length++] = *plain++;
    for (size_t left = strspn(plain, DIGITS); left > 0; left--) {
        result.text[length++] = *plain++;
        if (left % 3 == 1 && left > 1)
            result.text[length++] = ',';
    }
    snprintf(result.text + length, sizeof result.text - length, "%.10s", plain);
    return result;
}

struct units_text units_grouped(double number, int decimals)
{
    if (!(fabs(number) < 1e20))
        return printed("%.3e", number);
    return with_commas(printed("%.*f", decimals, number).text);
}

struct units_text units_grouped_count(uint64_t count)
{
    return with_commas(printed("%" PRIu64, count).text);
}

struct units_text units_duration(uint64_t ns, bool ascii)
{
    if (ns < NS_PER_US)
        return printed("%" PRIu64 "%s", ns, ns ? "ns" : "s");
    if (ns < 999500)
        return trimmed((double)ns / 1e3, ascii ? "us" : "µs");
    if (ns < 999500000)
        return trimmed((double)ns / 1e6, "ms");
    if (ns < 59950 * NS_PER_MS)
        return trimmed((double)ns / 1e9, "s");
    uint64_t seconds = u64_sum(ns, NS_PER_S / 2) / NS_PER_S;
    if (seconds < 3600)
        return printed("%" PRIu64 "m%02" PRIu64 "s", seconds / 60, seconds % 60);
    return printed("%" PRIu64 "h%02" PRIu64 "m", seconds / 3600, seconds / 60 % 60);
}

struct units_text units_bytes(uint64_t bytes)
{
    static const char *const names[] = {" B", " KiB", " MiB", " GiB", " TiB"};
    double size = (double)bytes;
    size_t unit = 0;
    for (; size >= 1024 && unit + 1 < ARRAY_COUNT(names); unit++)
        size /= 1024;
    return trimmed(size, names[unit]);
}

struct units_text units_timestamp(uint64_t wall_ns)
{
    time_t seconds = (time_t)(wall_ns / NS_PER_S);
    struct tm utc = {0};
    gmtime_r(&seconds, &utc);
    return printed("%04d-%02d-%02dT%02d:%02d:%02d.%09" PRIu64 "Z", utc.tm_year + 1900,
                   utc.tm_mon + 1, utc.tm_mday, utc.tm_hour, utc.tm_min, utc.tm_sec,
                   wall_ns % NS_PER_S);
}
