#include "table/title.h"

#include <string.h>
#include <strings.h>

static const struct common_event {
    const char *name;
    const char *title;
    const char *meaning;
} common_events[] = {
    {"context-switches", "CSW", "times a task left its CPU, to wait or because it was preempted"},
    {"cpu-migrations", "MIGR", "moves of a task to another CPU"},
    {"page-faults", "FAULTS", "touches of a page that the kernel first had to map"},
    {"minor-faults", "MINFLT", "page faults served from memory"},
    {"major-faults", "MAJFLT", "page faults that waited for storage"},
    {"cycles", "CYCLES", "CPU clock cycles"},
    {"instructions", "INSTR", "instructions completed"},
    {"cache-references", "CACHE-REF",
     "cache accesses: of the last level on Intel, level 2 on AMD, level 1 data on Arm"},
    {"cache-misses", "CACHE-MISS",
     "cache misses: of the last level on Intel, level 2 on AMD, level 1 data on Arm"},
    {"branches", "BRANCH", "branch instructions completed"},
    {"branch-misses", "BR-MISS", "mispredicted branches"},
    {"stalled-cycles-frontend", "FE-STALL", "cycles in which no instruction was ready to issue"},
    {"stalled-cycles-backend", "BE-STALL", "cycles spent waiting for data or execution units"},
    {"L1-dcache-loads", "L1D-LOAD", "loads from the first-level data cache"},
    {"L1-dcache-load-misses", "L1D-MISS", "loads that missed the first-level data cache"},
    {"L1-icache-load-misses", "L1I-MISS", "fetches that missed the instruction cache"},
    {"dTLB-load-misses", "DTLB-MISS", "loads whose address was not in the TLB"},
    {"raw_syscalls:sys_enter", "SYSCALLS", "system calls"},
};

static const struct common_event *find_common(const char *name, size_t length)
{
    for (size_t i = 0; i < ARRAY_COUNT(common_events); i++)
        if (strncasecmp(common_events[i].name, name, length) == 0 &&
            common_events[i].name[length] == '\0')
            return &common_events[i];
    return NULL;
}

const char *title_meaning(const char *event_name)
{
    const struct common_event *common = find_common(event_name, strlen(event_name));
    return common ? common->meaning : NULL;
}

static void append_upper(struct strbuf *out, const char *text, size_t length)
{
    for (size_t i = 0; i < length; i++)
        strbuf_putc(out, (char)(text[i] >= 'a' && text[i] <= 'z' ? text[i] - 'a' + 'A' : text[i]));
}

/* Drops the PMU or the tracepoint's subsystem, and keeps modifiers. */
static void shorten(struct strbuf *out, const char *name)
{
    static const char syscall_prefix[] = "syscalls:sys_enter_";
    size_t length = strlen(name);
    const char *colon = strchr(name, ':'), *slash = strchr(name, '/');
    if (colon && strspn(colon + 1, "ukhp") == strlen(colon + 1))
        length = (size_t)(colon - name);
    const char *modifiers = name + length, *start = name, *end = modifiers;

    const struct common_event *common = find_common(name, length);
    if (common) {
        strbuf_printf(out, "%s%s", common->title, modifiers);
        return;
    }
    if (slash && slash + 2 < end && end[-1] == '/' && !strchr(name, '=')) {
        start = slash + 1;
        end--;
    } else if (strncasecmp(name, syscall_prefix, strlen(syscall_prefix)) == 0) {
        start += strlen(syscall_prefix);
    } else if (colon && colon < end && colon[1] >= 'a' && strchr(colon, '_')) {
        start = colon + 1;
    }
    append_upper(out, start, (size_t)(end - start));
    strbuf_puts(out, modifiers);
}

void title_of_event(struct strbuf *out, const struct frame *frame, size_t event)
{
    struct strbuf own = {0}, other = {0};
    shorten(&own, frame->events[event].name);
    bool unique = true;
    for (size_t i = 0; i < frame->event_count && unique; i++) {
        strbuf_clear(&other);
        shorten(&other, frame->events[i].name);
        unique = i == event || strcmp(strbuf_text(&own), strbuf_text(&other)) != 0;
    }
    strbuf_puts(out, unique ? strbuf_text(&own) : frame->events[event].name);
    strbuf_free(&own);
    strbuf_free(&other);
}

bool title_is_energy(const char *unit)
{
    return unit && strcasecmp(unit, "Joules") == 0;
}
