#include "event/generic.h"

#include <stdio.h>
#include <string.h>

#include "base/mem.h"

/* PERF_COUNT_SW_CGROUP_SWITCHES, which headers before Linux 5.13 lack. */
#define SOFTWARE_CGROUP_SWITCHES 11

struct generic {
    const char *name;
    const char *alias;
    uint64_t config;
    const char *description;
    enum event_role role;
    bool needs_kernel;
};

/* clang-format off */
static const struct generic software[] = {
    {"context-switches", "cs", PERF_COUNT_SW_CONTEXT_SWITCHES,
     "A task left its CPU, to wait or because it was preempted", ROLE_SWITCHES, true},
    {"cpu-migrations", "migrations", PERF_COUNT_SW_CPU_MIGRATIONS,
     "A task moved to another CPU", ROLE_MIGRATIONS, true},
    {"page-faults", "faults", PERF_COUNT_SW_PAGE_FAULTS,
     "Page faults, minor and major", ROLE_FAULTS, false},
    {"minor-faults", NULL, PERF_COUNT_SW_PAGE_FAULTS_MIN,
     "Page faults served from memory", ROLE_MINOR_FAULTS, false},
    {"major-faults", NULL, PERF_COUNT_SW_PAGE_FAULTS_MAJ,
     "Page faults that waited for a disk", ROLE_MAJOR_FAULTS, false},
    {"task-clock", NULL, PERF_COUNT_SW_TASK_CLOCK,
     "Nanoseconds on a CPU, by the task's own clock", ROLE_CPU_TIME, false},
    {"cpu-clock", NULL, PERF_COUNT_SW_CPU_CLOCK,
     "Nanoseconds on a CPU, by the CPU's timer", ROLE_CPU_TIME, false},
    {"cgroup-switches", NULL, SOFTWARE_CGROUP_SWITCHES,
     "Context switches to a task of another cgroup", ROLE_NONE, true},
    {"alignment-faults", NULL, PERF_COUNT_SW_ALIGNMENT_FAULTS,
     "Unaligned accesses that the kernel had to complete", ROLE_NONE, false},
    {"emulation-faults", NULL, PERF_COUNT_SW_EMULATION_FAULTS,
     "Instructions that the kernel had to emulate", ROLE_NONE, false},
};

#define HARDWARE(name, alias, id, description) \
    {name, alias, PERF_COUNT_HW_##id, description, ROLE_NONE, false}

static const struct generic hardware[] = {
    HARDWARE("cycles", "cpu-cycles", CPU_CYCLES, "Core clock cycles, which follow its frequency"),
    HARDWARE("instructions", NULL, INSTRUCTIONS, "Instructions completed"),
    HARDWARE("cache-references", NULL, CACHE_REFERENCES, "Cache accesses"),
    HARDWARE("cache-misses", NULL, CACHE_MISSES, "Cache misses"),
    HARDWARE("branches", "branch-instructions", BRANCH_INSTRUCTIONS, "Branches completed"),
    HARDWARE("branch-misses", NULL, BRANCH_MISSES, "Branches that were mispredicted"),
    HARDWARE("stalled-cycles-frontend", "idle-cycles-frontend", STALLED_CYCLES_FRONTEND,
             "Cycles spent waiting for instructions"),
    HARDWARE("stalled-cycles-backend", "idle-cycles-backend", STALLED_CYCLES_BACKEND,
             "Cycles spent waiting for data or execution units"),
    HARDWARE("ref-cycles", NULL, REF_CPU_CYCLES, "Cycles at a fixed reference frequency"),
    HARDWARE("bus-cycles", NULL, BUS_CYCLES, "Cycles of the bus clock"),
};
/* clang-format on */

/* One part of a cache event's name. The tables are in the order of the kernel's numbers. */
struct word {
    const char *spellings[4]; /* an operation's first two are its singular and plural */
    const char *meaning;
    unsigned operations; /* of a cache: a bit for each that makes sense */
};

enum {
    LOADS = 1 << PERF_COUNT_HW_CACHE_OP_READ,
    PREFETCHES = 1 << PERF_COUNT_HW_CACHE_OP_PREFETCH,
    ANY_OPERATION = LOADS | PREFETCHES | 1 << PERF_COUNT_HW_CACHE_OP_WRITE,
};

static const struct word caches[] = {
    {{"L1-dcache", "l1-d", "l1d", "L1-data"}, "the level 1 data cache", ANY_OPERATION},
    {{"L1-icache", "l1-i", "l1i", "L1-instruction"},
     "the level 1 instruction cache",
     LOADS | PREFETCHES},
    {{"LLC"}, "the last-level cache", ANY_OPERATION},
    {{"dTLB", "d-tlb", "data-TLB"}, "the data TLB", ANY_OPERATION},
    {{"iTLB", "i-tlb", "instruction-TLB"}, "the instruction TLB", LOADS},
    {{"branch", "bpu", "btb", "bpc"}, "the branch predictor", LOADS},
    {{"node"}, "the local NUMA node's memory", ANY_OPERATION},
};

static const struct word operations[] = {
    {{"load", "loads", "read"}, "Reads", 0},
    {{"store", "stores", "write"}, "Writes", 0},
    {{"prefetch", "prefetches", "speculative-read", "speculative-load"}, "Prefetches", 0},
};

static const struct word results[] = {
    {{"refs", "reference", "ops", "access"}, "that reached", 0},
    {{"misses", "miss"}, "that missed", 0},
};

static bool encode_named(const struct generic *table, size_t count, uint32_t type, const char *name,
                         struct perf_event_attr *attr)
{
    for (const struct generic *row = table; row < table + count; row++) {
        if (strcasecmp(name, row->name) == 0 || (row->alias && strcasecmp(name, row->alias) == 0)) {
            attr->type = type;
            attr->config = row->config;
            return true;
        }
    }
    return false;
}

/* The index of the word at *cursor, which moves past it and its hyphen; or -1. */
static int take_word(const char **cursor, const struct word *words, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        for (size_t j = 0; j < ARRAY_COUNT(words[i].spellings) && words[i].spellings[j]; j++) {
            size_t length = strlen(words[i].spellings[j]);
            if (strncasecmp(*cursor, words[i].spellings[j], length) != 0)
                continue;
            const char *after = *cursor + length;
            if (!*after || (*after == '-' && after[1])) {
                *cursor = *after ? after + 1 : after;
                return (int)i;
            }
        }
    }
    return -1;
}

static bool encode_cache(const char *name, struct perf_event_attr *attr)
{
    int cache = take_word(&name, caches, ARRAY_COUNT(caches));
    if (cache < 0 || !*name)
        return false;
    int operation = take_word(&name, operations, ARRAY_COUNT(operations));
    int result = take_word(&name, results, ARRAY_COUNT(results));
    operation = operation < 0 ? PERF_COUNT_HW_CACHE_OP_READ : operation;
    result = result < 0 ? PERF_COUNT_HW_CACHE_RESULT_ACCESS : result;
    if (*name || !(caches[cache].operations >> operation & 1))
        return false;
    attr->type = PERF_TYPE_HW_CACHE;
    attr->config = (uint64_t)(cache | operation << 8 | result << 16);
    return true;
}

static bool encode_raw(const char *name, struct perf_event_attr *attr)
{
    if (*name != 'r' && *name != 'R')
        return false;
    const char *digits = name + (strncasecmp(name + 1, "0x", 2) == 0 ? 3 : 1);
    size_t count = strspn(digits, "0123456789abcdefABCDEF");
    if (count == 0 || count > 16 || digits[count])
        return false;
    attr->type = PERF_TYPE_RAW;
    attr->config = strtoull(digits, NULL, 16);
    return true;
}

bool generic_encode(const char *name, struct perf_event_attr *attr)
{
    return encode_named(software, ARRAY_COUNT(software), PERF_TYPE_SOFTWARE, name, attr) ||
           encode_named(hardware, ARRAY_COUNT(hardware), PERF_TYPE_HARDWARE, name, attr) ||
           encode_cache(name, attr) || encode_raw(name, attr);
}

void generic_describe_software(uint64_t config, struct event *event)
{
    event->kind = EVENT_SOFTWARE;
    for (const struct generic *row = software; row < software + ARRAY_COUNT(software); row++) {
        if (row->config == config) {
            event->role = row->role;
            event->needs_kernel = row->needs_kernel;
        }
    }
    if (event->role == ROLE_CPU_TIME) {
        event->kind = EVENT_CLOCK;
        free(event->unit);
        event->unit = mem_strdup("ns");
    }
}

/* The kernel maps cache-references and cache-misses to another cache for each maker. */
static const struct {
    const char *cache, *caveat;
} generic_caches[] = {
    [VENDOR_OTHER] = {"a cache that the kernel chose", NULL},
    [VENDOR_INTEL] = {"the last-level cache", NULL},
    [VENDOR_AMD] = {"the level 2 cache", "on AMD this is the level 2 cache, not the last level"},
    [VENDOR_ARM] = {"the level 1 data cache",
                    "on Arm this is the level 1 data cache; LLC-load-misses is the last level"},
};

static bool is_cache_count(uint32_t type, uint64_t config)
{
    return type == PERF_TYPE_HARDWARE &&
           (config == PERF_COUNT_HW_CACHE_REFERENCES || config == PERF_COUNT_HW_CACHE_MISSES);
}

const char *generic_caveat(const struct perf_event_attr *attr, enum vendor vendor)
{
    return is_cache_count(attr->type, attr->config) ? generic_caches[vendor].caveat : NULL;
}

static void list_named(const struct generic *table, size_t count, uint32_t type, enum vendor vendor,
                       struct entries *entries)
{
    struct strbuf description = {0};
    for (const struct generic *row = table; row < table + count; row++) {
        strbuf_clear(&description);
        strbuf_puts(&description, row->description);
        if (is_cache_count(type, row->config))
            strbuf_printf(&description, " of %s", generic_caches[vendor].cache);
        if (row->alias)
            strbuf_printf(&description, " (also %s)", row->alias);
        entries_add(entries, row->name, type == PERF_TYPE_SOFTWARE ? "software" : "hardware",
                    description.bytes);
    }
    strbuf_free(&description);
}

static void list_cache(const struct word *cache, const struct word *operation,
                       struct entries *entries)
{
    for (size_t missed = 0; missed < ARRAY_COUNT(results); missed++) {
        char name[64], description[128];
        snprintf(name, sizeof name, "%s-%s%s", cache->spellings[0],
                 operation->spellings[missed ? 0 : 1], missed ? "-misses" : "");
        snprintf(description, sizeof description, "%s %s %s", operation->meaning,
                 results[missed].meaning, cache->meaning);
        entries_add(entries, name, "cache", description);
    }
}

void generic_list(struct entries *entries, enum vendor vendor)
{
    list_named(software, ARRAY_COUNT(software), PERF_TYPE_SOFTWARE, vendor, entries);
    list_named(hardware, ARRAY_COUNT(hardware), PERF_TYPE_HARDWARE, vendor, entries);
    for (size_t cache = 0; cache < ARRAY_COUNT(caches); cache++) {
        for (size_t operation = 0; operation < ARRAY_COUNT(operations); operation++) {
            if (caches[cache].operations >> operation & 1)
                list_cache(&caches[cache], &operations[operation], entries);
        }
    }
}
