#include "model/field.h"

#include <string.h>

_Static_assert(FIELD_COUNT < 64, "a field_set has a bit for each field");

#define WAIT(state, title_text, help_text)                                                         \
    {                                                                                              \
        .name = "waits." state, .help = (help_text), .unit = UNIT_NS,                              \
        .shown = SHOWN_PERCENT_OF_TIME, .column = "waits." state, .title = (title_text),           \
        .prometheus = "wait_seconds", .label = "state", .family_help = "time in each state",       \
    }

#define LOAD(minutes)                                                                              \
    {                                                                                              \
        .name = "load_" minutes, .help = "the load average over " minutes " min",                  \
        .kind = FIELD_GAUGE, .owner = OWNER_MACHINE, .unit = UNIT_HUNDREDTHS, .array = "load",     \
        .prometheus = "load" minutes,                                                              \
    }

#define MACHINE_BYTES(field_name, help_text)                                                       \
    {                                                                                              \
        .name = (field_name), .help = (help_text), .kind = FIELD_GAUGE, .owner = OWNER_MACHINE,    \
        .unit = UNIT_BYTES, .prometheus = (field_name),                                            \
    }

#define PRESSURE(resource, awaited)                                                                \
    {                                                                                              \
        .name = "pressure_" resource "_ns", .help = "time with some task stalled for " awaited,    \
        .owner = OWNER_MACHINE, .unit = UNIT_NS, .shown = SHOWN_PERCENT_OF_TIME,                   \
        .percent_name = "pressure." resource, .prometheus = "pressure_" resource "_seconds",       \
    }

/* Unless it says otherwise, a field is a thread's counter, shown as it is. */
/* clang-format off */
const struct field field_table[FIELD_COUNT] = {
    [FIELD_SYSTEM_NS] = {
        .name = "system_ns_estimate", .unit = UNIT_NS,
        .help = "the part of CPU time spent in the kernel; an estimate from ticks",
        .shown = SHOWN_PERCENT_OF_TIME, .column = "sys", .title = "SYS",
        .prometheus = "system_estimate_seconds"},
    [FIELD_RUNQ_NS] = {
        .name = "runq_ns", .unit = UNIT_NS,
        .help = "time ready to run but not on a CPU",
        .shown = SHOWN_PERCENT_OF_TIME, .percent_name = "runq_pct", .column = "runq",
        .title = "RUNQ", .prometheus = "runq_seconds"},
    [FIELD_READ_BYTES] = {
        .name = "read_bytes", .unit = UNIT_BYTES,
        .help = "bytes read from storage",
        .shown = SHOWN_PER_SECOND, .column = "read", .title = "DISKRD", .prometheus = "read_bytes"},
    [FIELD_WRITE_BYTES] = {
        .name = "write_bytes", .unit = UNIT_BYTES,
        .help = "bytes written to storage, or left in memory to be written",
        .shown = SHOWN_PER_SECOND, .column = "write", .title = "DISKWR",
        .prometheus = "write_bytes"},
    [FIELD_CANCELLED_WRITE_BYTES] = {
        .name = "cancelled_write_bytes", .unit = UNIT_BYTES,
        .help = "bytes deleted or truncated before they reached storage",
        .shown = SHOWN_PER_SECOND},
    [FIELD_STATE] = {
        .name = "state", .kind = FIELD_LETTER,
        .help = "R running or ready, D in I/O wait, S asleep, I idle, T stopped, Z ended",
        .column = "state", .title = "S"},
    [FIELD_LAST_CPU] = {
        .name = "last_cpu", .kind = FIELD_PLACE,
        .help = "the CPU that it last ran on"},

    [FIELD_THREADS] = {
        .name = "threads", .kind = FIELD_GAUGE, .owner = OWNER_PROCESS,
        .help = "live threads",
        .column = "threads", .title = "THR", .prometheus = "threads"},
    [FIELD_RSS_BYTES] = {
        .name = "rss_bytes", .kind = FIELD_GAUGE, .owner = OWNER_PROCESS, .unit = UNIT_BYTES,
        .help = "resident memory; shared pages count in each process",
        .overlaps = true, .column = "rss", .title = "RSS", .prometheus = "rss_bytes"},
    [FIELD_RSS_CHANGE_BYTES] = {
        .name = "rss_change_bytes", .kind = FIELD_CHANGE, .owner = OWNER_PROCESS,
        .unit = UNIT_BYTES,
        .help = "growth of resident memory", .overlaps = true,
        .shown = SHOWN_PER_SECOND, .column = "growth", .title = "GROWTH"},

    [FIELD_QUOTA_PERIODS] = {
        .name = "quota_periods", .owner = OWNER_CGROUP,
        .help = "periods of its cgroup's CPU quota",
        .prometheus = "quota_periods"},
    [FIELD_THROTTLED_PERIODS] = {
        .name = "throttled_periods", .owner = OWNER_CGROUP,
        .help = "periods in which its cgroup used up its CPU quota",
        .shown = SHOWN_PERCENT_OF_BASE, .base = FIELD_QUOTA_PERIODS,
        .percent_name = "throttled_pct", .column = "throttled", .title = "THROT",
        .prometheus = "throttled_periods"},
    [FIELD_QUOTA_MILLICPUS] = {
        .name = "quota_cpus", .kind = FIELD_GAUGE, .owner = OWNER_CGROUP, .unit = UNIT_THOUSANDTHS,
        .help = "its cgroup's quota, in CPUs",
        .prometheus = "quota_cpus"},

    [FIELD_WAIT_RUNNING] = WAIT("running", "RUN", "time on a CPU"),
    [FIELD_WAIT_QUEUED] = WAIT("queued", "QUEUE", "time ready and waiting for a CPU"),
    [FIELD_WAIT_THROTTLED] = WAIT("throttled", "QUOTA", "time waiting for its cgroup's quota"),
    [FIELD_WAIT_DISK] = WAIT("disk", "DISK", "time in I/O wait"),
    [FIELD_WAIT_LOCK] = WAIT("lock", "LOCK", "time in a futex, semaphore or file lock"),
    [FIELD_WAIT_INPUT] = WAIT("input", "INPUT", "time in poll, or on a socket, pipe or terminal"),
    [FIELD_WAIT_TIMER] = WAIT("timer", "TIMER", "time asleep by request"),
    [FIELD_WAIT_CHILD] = WAIT("child", "CHILD", "time waiting for a child"),
    [FIELD_WAIT_STOPPED] = WAIT("stopped", "STOP", "time stopped or frozen"),
    [FIELD_WAIT_OTHER] = WAIT("other", "OTHER", "time in any other wait"),
    [FIELD_RUNQ_LATENCY] = {
        .name = "runq_latency", .kind = FIELD_HISTOGRAM, .unit = UNIT_NS,
        .help = "single waits for a CPU",
        .base = FIELD_RUNQ_LATENCY_MAX_NS, .title = "LAT", .prometheus = "runq_latency"},
    [FIELD_RUNQ_LATENCY_MAX_NS] = {
        .name = "runq_latency.max_ns", .kind = FIELD_PEAK, .unit = UNIT_NS,
        .help = "the longest single wait for a CPU",
        .title = "LAT-MAX",
        .prometheus = "runq_latency_max_seconds"},
    [FIELD_ASLEEP_IN] = {
        .name = "asleep_in", .kind = FIELD_BREAKDOWN,
        .help = "time asleep, by system call",
        .key = "syscall", .parts = {"ns"}, .prometheus = "asleep", .label = "syscall"},
    [FIELD_QUEUED_BEHIND] = {
        .name = "queued_behind", .kind = FIELD_BREAKDOWN,
        .help = "time waiting for a CPU, by that CPU and the task that had it",
        .key = "cpu_and_task", .parts = {"ns"}},
    [FIELD_SYSCALLS] = {
        .name = "syscalls", .kind = FIELD_BREAKDOWN,
        .help = "system calls",
        .key = "name", .parts = {"calls", "errors", "ns"},
        .shown = SHOWN_PER_SECOND, .column = "syscalls", .title = "SYSCALL",
        .prometheus = "syscall", .label = "syscall"},

    [FIELD_LOAD_1] = LOAD("1"),
    [FIELD_LOAD_5] = LOAD("5"),
    [FIELD_LOAD_15] = LOAD("15"),
    [FIELD_MEMORY_TOTAL_BYTES] = MACHINE_BYTES("memory_total_bytes", "all usable memory"),
    [FIELD_MEMORY_AVAILABLE_BYTES] =
        MACHINE_BYTES("memory_available_bytes", "memory that can be had without swapping"),
    [FIELD_SWAP_TOTAL_BYTES] = MACHINE_BYTES("swap_total_bytes", "all swap space"),
    [FIELD_SWAP_USED_BYTES] = MACHINE_BYTES("swap_used_bytes", "swap space in use"),
    [FIELD_IOWAIT_NS] = {
        .name = "iowait_ns", .owner = OWNER_MACHINE, .unit = UNIT_NS,
        .help = "time that CPUs were idle while a task of theirs waited for I/O",
        .shown = SHOWN_PERCENT_OF_TIME, .prometheus = "iowait_seconds"},
    [FIELD_STEAL_NS] = {
        .name = "steal_ns", .owner = OWNER_MACHINE, .unit = UNIT_NS,
        .help = "CPU time that the hypervisor gave to others",
        .shown = SHOWN_PERCENT_OF_TIME, .prometheus = "steal_seconds"},
    [FIELD_PRESSURE_CPU_NS] = PRESSURE("cpu", "a CPU"),
    [FIELD_PRESSURE_MEMORY_NS] = PRESSURE("memory", "memory"),
    [FIELD_PRESSURE_IO_NS] = PRESSURE("io", "I/O"),
    [FIELD_MEMORY_LIMIT_BYTES] =
        MACHINE_BYTES("memory_limit_bytes", "the memory limit of ratetop's container"),
    [FIELD_MEMORY_CHARGED_BYTES] =
        MACHINE_BYTES("memory_charged_bytes", "memory that counts against the container's limit"),
    [FIELD_CPU_LIMIT_MILLICPUS] = {
        .name = "cpu_limit", .kind = FIELD_GAUGE, .owner = OWNER_MACHINE, .unit = UNIT_THOUSANDTHS,
        .help = "the quota of ratetop's container, in CPUs",
        .prometheus = "cpu_limit"},

    [FIELD_COMMAND] = {
        .name = "command", .kind = FIELD_TEXT, .owner = OWNER_PROCESS,
        .help = "the command line"},
};
/* clang-format on */

/* Rows ask for these at every step, so they are worked out once, before main. */
static field_set by_owner[OWNER_MACHINE + 1], by_kind[FIELD_TEXT + 1];

__attribute__((constructor)) static void sort_fields(void)
{
    for (enum field_id id = 0; id < FIELD_COUNT; id++) {
        by_owner[field_table[id].owner] |= FIELD_BIT(id);
        by_kind[field_table[id].kind] |= FIELD_BIT(id);
    }
}

field_set fields_of_owner(enum field_owner owner)
{
    return by_owner[owner];
}

field_set fields_of_kind(enum field_kind kind)
{
    return by_kind[kind];
}

field_set fields_of_moment(void)
{
    return by_kind[FIELD_GAUGE] | by_kind[FIELD_LETTER] | by_kind[FIELD_PLACE];
}

enum field_id field_find(const char *name)
{
    enum field_id id = 0;
    while (id < FIELD_COUNT && strcmp(field_table[id].name, name) != 0)
        id++;
    return id;
}

size_t field_part_count(enum field_id id)
{
    size_t count = 0;
    while (count < FIELD_PART_LIMIT && field_table[id].parts[count])
        count++;
    return count;
}

unsigned field_state_rank(char letter)
{
    static const char least_first[] = "XZISPtTDR";
    const char *found = memchr(least_first, letter, sizeof least_first - 1);
    return found ? 2 + (unsigned)(found - least_first) : 1;
}

char field_state_letter(double stored)
{
    bool is_letter = (stored >= 'A' && stored <= 'Z') || (stored >= 'a' && stored <= 'z');
    return is_letter ? (char)stored : '?';
}

unsigned field_divisor(enum field_id id)
{
    enum field_unit unit = field_table[id].unit;
    return unit == UNIT_HUNDREDTHS ? 100 : unit == UNIT_THOUSANDTHS ? 1000 : 1;
}
