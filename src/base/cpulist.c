#include "base/cpulist.h"

#include <string.h>

static const char *skip_blanks(const char *text)
{
    return text + strspn(text, " \t\r\n");
}

static bool take_cpu(const char **cursor, int *cpu)
{
    const char *start = skip_blanks(*cursor);
    const char *at = start;
    for (*cpu = 0; *at >= '0' && *at <= '9' && *cpu < CPULIST_LIMIT; at++)
        *cpu = *cpu * 10 + (*at - '0');
    *cursor = skip_blanks(at);
    return at > start && *cpu < CPULIST_LIMIT;
}

bool cpulist_parse(struct cpulist *list, const char *text)
{
    *list = (struct cpulist){0};
    if (!*skip_blanks(text))
        return true;
    for (;; text++) {
        int first;
        if (!take_cpu(&text, &first))
            return false;
        int last = first;
        if (*text == '-') {
            text++;
            if (!take_cpu(&text, &last) || last < first)
                return false;
        }
        for (int cpu = first; cpu <= last; cpu++)
            cpulist_add(list, cpu);
        if (*text != ',')
            return !*text;
    }
}

void cpulist_format(const struct cpulist *list, struct strbuf *out)
{
    const char *separator = "";
    CPULIST_FOREACH (cpu, list) {
        if (!cpulist_has(list, cpu - 1))
            strbuf_printf(out, "%s%d", separator, cpu);
        else if (!cpulist_has(list, cpu + 1))
            strbuf_printf(out, "-%d", cpu);
        separator = ",";
    }
}

void cpulist_add(struct cpulist *list, int cpu)
{
    if (cpu >= 0 && cpu < CPULIST_LIMIT)
        list->words[cpu / 64] |= UINT64_C(1) << (cpu % 64);
}

bool cpulist_has(const struct cpulist *list, int cpu)
{
    return cpu >= 0 && cpu < CPULIST_LIMIT && (list->words[cpu / 64] >> (cpu % 64) & 1);
}

size_t cpulist_count(const struct cpulist *list)
{
    size_t count = 0;
    for (size_t i = 0; i < ARRAY_COUNT(list->words); i++)
        count += list->words[i] ? (size_t)__builtin_popcountll(list->words[i]) : 0;
    return count;
}

void cpulist_intersect(struct cpulist *list, const struct cpulist *other)
{
    for (size_t i = 0; i < ARRAY_COUNT(list->words); i++)
        list->words[i] &= other->words[i];
}

int cpulist_next(const struct cpulist *list, int after)
{
    for (int cpu = after + 1; cpu < CPULIST_LIMIT; cpu = (cpu | 63) + 1) {
        uint64_t rest = list->words[cpu / 64] >> (cpu % 64);
        if (rest)
            return cpu + __builtin_ctzll(rest);
    }
    return -1;
}
