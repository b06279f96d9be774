/* The fields of tasks that need no probe. model/field.h explains the members. */
#pragma once

/* clang-format off */
#define TASK_FIELD_TABLE(FIELD)                                                                    \
    FIELD(FIELD_SYSTEM_NS, .csv = 0, .name = "system_ns_estimate",                                 \
          .group = FIELD_GROUP_CPU_TIME, .unit = UNIT_NS, .from_ticks = true,                      \
          .help = "the part of CPU time spent in the kernel; an estimate from ticks",              \
          .shown = SHOWN_PERCENT_OF_TIME, .column = "sys", .title = "SYS",                         \
          .summary = "  in the kernel", .prometheus = "system_estimate_seconds")                   \
    FIELD(FIELD_RUNQ_NS, .csv = 1, .name = "runq_ns", .unit = UNIT_NS,                             \
          .help = "time ready to run but not on a CPU: queued or throttled",                       \
          .shown = SHOWN_PERCENT_OF_TIME, .percent_name = "runq_pct", .column = "runq",            \
          .title = "CPUWAIT", .summary = "waiting for a CPU", .prometheus = "runq_seconds")        \
    FIELD(FIELD_READ_BYTES, .csv = 2, .name = "read_bytes", .group = FIELD_GROUP_IO,               \
          .unit = UNIT_BYTES, .help = "bytes read from storage",                                   \
          .shown = SHOWN_PER_SECOND, .column = "read", .title = "DISKRD",                          \
          .prometheus = "read_bytes")                                                              \
    /* It is stored with the cancelled bytes in it, and row_get takes them out. */                 \
    FIELD(FIELD_WRITE_BYTES, .csv = 3, .name = "write_bytes", .group = FIELD_GROUP_IO,             \
          .unit = UNIT_BYTES, .help = "bytes written to storage, or left in memory to be written", \
          .shown = SHOWN_PER_SECOND, .column = "write", .title = "DISKWR",                         \
          .prometheus = "write_bytes")                                                             \
    FIELD(FIELD_CANCELLED_WRITE_BYTES, .csv = 43, .name = "cancelled_write_bytes",                 \
          .group = FIELD_GROUP_IO, .unit = UNIT_BYTES,                                             \
          .help = "bytes deleted or truncated before they reached storage",                        \
          .shown = SHOWN_PER_SECOND)                                                               \
    FIELD(FIELD_STATE, .csv = 4, .name = "state", .kind = FIELD_LETTER,                            \
          .help = "R running or ready, D in I/O wait, S asleep, I idle, T stopped, Z ended",       \
          .column = "state", .title = "S")                                                         \
    FIELD(FIELD_LAST_CPU, .csv = 5, .name = "last_cpu", .kind = FIELD_PLACE,                       \
          .help = "the CPU that it last ran on")                                                   \
                                                                                                   \
    /* Only where the machine is measured for a target's sake: see app/focus.h. */                 \
    FIELD(FIELD_CHOSEN, .csv = 160, .name = "chosen", .kind = FIELD_PEAK,                          \
          .help = "1 if it belongs to the target of --why")                                        \
    FIELD(FIELD_THREADS, .csv = 6, .csv_quality = 44, .name = "threads",                           \
          .kind = FIELD_GAUGE, .owner = OWNER_PROCESS,                                             \
          .help = "live threads", .column = "threads", .title = "THR", .prometheus = "threads")    \
    FIELD(FIELD_RSS_BYTES, .csv = 7, .csv_quality = 45, .name = "rss_bytes",                       \
          .group = FIELD_GROUP_RSS,                                                                \
          .kind = FIELD_GAUGE, .owner = OWNER_PROCESS, .unit = UNIT_BYTES, .overlaps = true,       \
          .help = "resident memory; shared pages count in each process",                           \
          .column = "rss", .title = "RSS", .prometheus = "rss_bytes")                              \
    FIELD(FIELD_RSS_CHANGE_BYTES, .csv = 8, .name = "rss_change_bytes", .group = FIELD_GROUP_RSS,  \
          .kind = FIELD_CHANGE, .owner = OWNER_PROCESS, .unit = UNIT_BYTES, .overlaps = true,      \
          .help = "growth of resident memory",                                                     \
          .shown = SHOWN_PER_SECOND, .column = "growth", .title = "GROWTH")                        \
    /* Text has no cell: the field is here so that it can be asked for. */                         \
    FIELD(FIELD_COMMAND, .csv = 42, .name = "command", .kind = FIELD_TEXT, .owner = OWNER_PROCESS, \
          .help = "the command line")                                                              \
                                                                                                   \
    /* Of the cgroup whose quota limits the thread most; no value without a quota. */              \
    FIELD(FIELD_QUOTA_PERIODS, .csv = 9, .name = "quota_periods", .group = FIELD_GROUP_QUOTA,      \
          .owner = OWNER_CGROUP, .help = "periods of its cgroup's CPU quota",                      \
          .prometheus = "quota_periods")                                                           \
    FIELD(FIELD_THROTTLED_PERIODS, .csv = 10, .name = "throttled_periods",                         \
          .group = FIELD_GROUP_QUOTA, .owner = OWNER_CGROUP,                                       \
          .help = "periods in which its cgroup used up its CPU quota",                             \
          .shown = SHOWN_PERCENT_OF_BASE, .base = FIELD_QUOTA_PERIODS,                             \
          .percent_name = "throttled_pct", .column = "throttled", .title = "AT-QUOTA",             \
          .prometheus = "throttled_periods")                                                       \
    FIELD(FIELD_QUOTA_MILLICPUS, .csv = 11, .name = "quota_cpus", .group = FIELD_GROUP_QUOTA,      \
          .kind = FIELD_GAUGE, .owner = OWNER_CGROUP, .unit = UNIT_THOUSANDTHS,                    \
          .help = "its cgroup's quota, in CPUs", .prometheus = "quota_cpus")
/* clang-format on */
