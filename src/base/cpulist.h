/* A set of CPU numbers, read and written as the kernel's lists ("0,2-3"). */
#pragma once

#include "base/strbuf.h"

#define CPULIST_LIMIT 8192

struct cpulist {
    uint64_t words[CPULIST_LIMIT / 64];
};

/* False for anything but a list of CPUs below the limit. Blank text is the empty set. */
bool cpulist_parse(struct cpulist *list, const char *text);
void cpulist_format(const struct cpulist *list, struct strbuf *out);
void cpulist_add(struct cpulist *list, int cpu);
bool cpulist_has(const struct cpulist *list, int cpu);
size_t cpulist_count(const struct cpulist *list);
void cpulist_intersect(struct cpulist *list, const struct cpulist *other);
/* The lowest CPU above `after`, or -1. */
int cpulist_next(const struct cpulist *list, int after);

#define CPULIST_FOREACH(cpu, list)                                                                 \
    for (int cpu = cpulist_next(list, -1); cpu >= 0; cpu = cpulist_next(list, cpu))
