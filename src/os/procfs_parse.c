#include "os/procfs_parse.h"

#include <limits.h>
#include <signal.h>
#include <string.h>

/* As proc(5) numbers them. */
enum stat_field {
    STAT_PPID = 4,
    STAT_FLAGS = 9,
    STAT_MINOR_FAULTS,
    STAT_REAPED_MINOR_FAULTS,
    STAT_MAJOR_FAULTS,
    STAT_REAPED_MAJOR_FAULTS,
    STAT_USER,
    STAT_SYSTEM,
    STAT_REAPED_USER,
    STAT_REAPED_SYSTEM,
    STAT_THREADS = 20,
    STAT_START = 22,
    STAT_RESIDENT = 24,
    STAT_IGNORED_SIGNALS = 33,
    STAT_LAST_CPU = 39,
};

enum cpu_field {
    CPU_NUMBER,
    CPU_USER,
    CPU_NICE,
    CPU_SYSTEM,
    CPU_IDLE,
    CPU_IOWAIT,
    CPU_IRQ,
    CPU_SOFTIRQ,
    CPU_STEAL,
    CPU_FIELD_COUNT,
};

#define FLAG_EXITING 0x4
#define FLAG_FORKED_ONLY 0x40

/* A negative number reads as 0: none of the fields that we use has one. */
static bool take_number(const char **cursor, uint64_t *number)
{
    const char *at = *cursor;
    while (*at == ' ' || *at == '\t' || *at == ':')
        at++;
    bool negative = *at == '-';
    const char *first = at += negative;
    uint64_t value = 0;
    for (; *at >= '0' && *at <= '9'; at++)
        value = value * 10 + (uint64_t)(*at - '0');
    *number = negative ? 0 : value;
    *cursor = at;
    return at > first;
}

static bool take_numbers(const char *text, uint64_t *numbers, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (!take_number(&text, &numbers[i]))
            return false;
    return true;
}

static int as_int(uint64_t number)
{
    return (int)u64_min(number, INT_MAX);
}

bool procfs_parse_field(const char *text, const char *key, uint64_t *numbers, size_t count)
{
    const char *found = strstr(text, key);
    return found && take_numbers(found + strlen(key), numbers, count);
}

bool procfs_parse_stat(const char *text, uint64_t tick_ns, struct proc_stat *stat)
{
    /* The name may hold anything, but nothing after it holds a parenthesis. */
    const char *open = strchr(text, '(');
    const char *close = strrchr(text, ')');
    uint64_t field[STAT_LAST_CPU + 1];
    if (!open || !close || close < open || close[1] != ' ' || !close[2] ||
        !take_numbers(close + 3, field + STAT_PPID, ARRAY_COUNT(field) - STAT_PPID))
        return false;
    if (!field[STAT_THREADS]) /* reaped during the read: its parent and totals read 0 too */
        return false;
    *stat = (struct proc_stat){
        .state = close[2],
        .ending = close[2] == 'Z' || close[2] == 'X' || (field[STAT_FLAGS] & FLAG_EXITING),
        .forked_only = field[STAT_FLAGS] & FLAG_FORKED_ONLY,
        .ignores_children = field[STAT_IGNORED_SIGNALS] >> (SIGCHLD - 1) & 1,
        .ppid = as_int(field[STAT_PPID]),
        .thread_count = (uint32_t)as_int(field[STAT_THREADS]),
        .start_ticks = field[STAT_START],
        .last_cpu = as_int(field[STAT_LAST_CPU]),
        .resident_pages = field[STAT_RESIDENT],
        .own = {field[STAT_MINOR_FAULTS], field[STAT_MAJOR_FAULTS], field[STAT_USER] * tick_ns,
                field[STAT_SYSTEM] * tick_ns},
        .reaped = {field[STAT_REAPED_MINOR_FAULTS], field[STAT_REAPED_MAJOR_FAULTS],
                   field[STAT_REAPED_USER] * tick_ns, field[STAT_REAPED_SYSTEM] * tick_ns},
    };
    memcpy(stat->name, open + 1, u64_min((size_t)(close - open - 1), sizeof stat->name - 1));
    return true;
}

bool procfs_parse_status(const char *text, struct proc_status *status)
{
    /* The kernel escapes a newline in the name here, so a name cannot pose as a field. */
    uint64_t pid, real_and_effective[2], voluntary, forced;
    if (!procfs_parse_field(text, "\nTgid:", &pid, 1) ||
        !procfs_parse_field(text, "\nUid:", real_and_effective, 2) ||
        !procfs_parse_field(text, "\nvoluntary_ctxt_switches:", &voluntary, 1) ||
        !procfs_parse_field(text, "\nnonvoluntary_ctxt_switches:", &forced, 1))
        return false;
    *status = (struct proc_status){as_int(pid), (uid_t)real_and_effective[1], voluntary + forced};
    return true;
}

bool procfs_parse_sched(const char *text, struct proc_sched *sched)
{
    /* The first line has the raw name, which is shorter than this rule. */
    const char *fields = strstr(text, "--------------------\n");
    return fields && procfs_parse_field(fields, "\nse.nr_migrations ", &sched->migrations, 1) &&
           procfs_parse_field(fields, "\nnr_switches ", &sched->switches, 1) &&
           procfs_parse_field(fields, "\nnr_voluntary_switches ", &sched->sleeps, 1);
}

void procfs_parse_cgroups(char *text, struct proc_cgroups *cgroups)
{
    *cgroups = (struct proc_cgroups){0};
    for (char *path; (path = strsep(&text, "\n"));) { /* "ID:CONTROLLER,CONTROLLER:PATH" */
        strsep(&path, ":");
        char *controllers = strsep(&path, ":");
        if (!controllers || !path)
            continue;
        const char *first = controllers;
        for (const char *name; (name = strsep(&controllers, ","));) {
            if (!*name)
                cgroups->unified = path;
            else if (strcmp(name, "cpu") == 0)
                cgroups->cpu = path;
            else if (strcmp(name, "memory") == 0)
                cgroups->memory = path;
            else if (strcmp(name, "blkio") == 0)
                cgroups->blkio = path;
            else if (strcmp(name, "pids") == 0)
                cgroups->pids = path;
        }
        if (*first && cgroups->v1_count < PROCFS_V1_TREE_LIMIT)
            cgroups->v1[cgroups->v1_count++] =
                (struct proc_v1_cgroup){cgroups->cpu == path ? "cpu" : first, path};
    }
}

bool procfs_parse_machine(const char *text, uint64_t tick_ns, struct proc_machine *machine)
{
    machine->cpus.count = 0;
    for (const char *line = text; (line = strstr(line, "\ncpu")); line++) {
        uint64_t field[CPU_FIELD_COUNT];
        if (!take_numbers(line + strlen("\ncpu"), field, CPU_FIELD_COUNT))
            return false;
        vec_push(
            &machine->cpus,
            (struct proc_cpu_times){
                .cpu = as_int(field[CPU_NUMBER]),
                .user_ns = (field[CPU_USER] + field[CPU_NICE]) * tick_ns,
                .system_ns = (field[CPU_SYSTEM] + field[CPU_IRQ] + field[CPU_SOFTIRQ]) * tick_ns,
                .idle_ns = (field[CPU_IDLE] + field[CPU_IOWAIT]) * tick_ns,
                .stolen_ns = field[CPU_STEAL] * tick_ns,
                .iowait_ns = field[CPU_IOWAIT] * tick_ns,
            });
    }
    return machine->cpus.count && procfs_parse_field(text, "\nctxt ", &machine->switches, 1) &&
           procfs_parse_field(text, "\nprocesses ", &machine->forks, 1);
}
