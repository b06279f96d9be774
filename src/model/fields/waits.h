/* The fields and columns of the probe behind --waits. model/field.h explains the members. */
#pragma once

#define FIELDS_WAITS fields_of_probe(PROBE_WAITS)

/*
 * A thread's time in one state. The states add up to the time that the thread lived. The screen
 * lists them in the order of this table; capital letters are for those with work to do.
 */
#define WAIT_STATE(state, title_text, help_text)                                                   \
    .name = "waits." state, .group = FIELD_GROUP_WAIT_STATES, .help = (help_text),                 \
    .unit = UNIT_NS, .shown = SHOWN_PERCENT_OF_TIME, .column = "waits." state,                     \
    .title = (title_text), .prometheus = "wait_seconds", .label = "state",                         \
    .family_help = "time in each state"

#define WAIT_EDGE_KEY                                                                              \
    .key.members = {KEY_MEMBER("task", TASK, .no_label = true), KEY_MEMBER("via", TEXT),           \
                    KEY_MEMBER("what", TEXT, .no_label = true)},                                   \
    .key.keeps_largest = true

/* By what means a sleep waits. The first six lead to a task, and the others end a chain. */
enum wait_via {
    VIA_FUTEX,
    VIA_FILE_LOCK,
    VIA_PIPE,
    VIA_SOCKET,
    VIA_CHILD,
    VIA_OTHER,
    VIA_TIMER,
    VIA_DISK,
    VIA_NETWORK,
    VIA_INTERRUPT,
    VIA_UNKNOWN,
    VIA_COUNT,
};

/* clang-format off */
#define WAITS_FIELD_TABLE(FIELD)                                                                   \
    FIELD(FIELD_WAIT_RUNNING, .csv = 12, .letter = 'R', .has_work = true,                          \
          WAIT_STATE("running", "RUN", "time on a CPU"))                                           \
    FIELD(FIELD_WAIT_QUEUED, .csv = 13, .letter = 'Q', .has_work = true,                           \
          WAIT_STATE("queued", "QUEUED", "time ready and waiting for a CPU"))                      \
    FIELD(FIELD_WAIT_THROTTLED, .csv = 14, .letter = 'T', .has_work = true,                        \
          WAIT_STATE("throttled", "THROTTLED", "time waiting for its cgroup's quota"))             \
    FIELD(FIELD_WAIT_DISK, .csv = 15, .letter = 'D', .has_work = true,                             \
          WAIT_STATE("disk", "DISK", "time in I/O wait"))                                          \
    FIELD(FIELD_WAIT_MEMORY, .csv = 130, .letter = 'M', .has_work = true,                          \
          WAIT_STATE("memory", "MEM", "time in reclaim, swap-in or a refault"))                    \
    FIELD(FIELD_WAIT_LOCK, .csv = 16, .letter = 'l',                                               \
          WAIT_STATE("lock", "LOCK", "time in a futex, semaphore or file lock"))                   \
    FIELD(FIELD_WAIT_INPUT, .csv = 17, .letter = 'i',                                              \
          WAIT_STATE("input", "INPUT", "time in poll, or reading a socket, pipe or terminal"))     \
    FIELD(FIELD_WAIT_OUTPUT, .csv = 131, .letter = 'w',                                            \
          WAIT_STATE("output", "OUTPUT", "time in a write to a pipe, socket or terminal"))         \
    FIELD(FIELD_WAIT_TIMER, .csv = 18, .letter = 't',                                              \
          WAIT_STATE("timer", "TIMER", "time asleep by request"))                                  \
    FIELD(FIELD_WAIT_CHILD, .csv = 19, .letter = 'c',                                              \
          WAIT_STATE("child", "CHILD", "time waiting for a child"))                                \
    FIELD(FIELD_WAIT_STOPPED, .csv = 20, .letter = 's',                                            \
          WAIT_STATE("stopped", "STOP", "time stopped or frozen"))                                 \
    FIELD(FIELD_WAIT_OTHER, .csv = 21, .letter = 'o',                                              \
          WAIT_STATE("other", "OTHER", "time in any other wait"))                                  \
                                                                                                   \
    FIELD(FIELD_RUNQ_LATENCY, .csv = 22, .csv_quality = 46, .name = "runq_latency",                \
          .kind = FIELD_HISTOGRAM,                                                                 \
          .unit = UNIT_NS, .help = "single waits for a CPU", .base = FIELD_RUNQ_LATENCY_MAX_NS,    \
          .title = "WAIT", .prometheus = "runq_latency")                                           \
    FIELD(FIELD_RUNQ_LATENCY_MAX_NS, .csv = 23, .name = "runq_latency.max_ns", .kind = FIELD_PEAK, \
          .unit = UNIT_NS, .help = "the longest single wait for a CPU",                            \
          .title = "LONGEST-WAIT", .prometheus = "runq_latency_max_seconds")                       \
    /* The key of a sleep outside any system call is "". */                                        \
    FIELD(FIELD_ASLEEP_IN, .csv = 24, .name = "asleep_in", .kind = FIELD_BREAKDOWN,                \
          .help = "time asleep, by system call",                                                   \
          .key.members = {KEY_MEMBER("syscall", TEXT)}, .parts = {"ns"},                           \
          .prometheus = "asleep", .label = "syscall")                                              \
    /* The task has the name of its process. */                                                    \
    FIELD(FIELD_QUEUED_BEHIND, .csv = 25, .name = "queued_behind", .kind = FIELD_BREAKDOWN,        \
          .help = "time waiting for a CPU, by that CPU and the task that had it",                  \
          .key.members = {KEY_MEMBER("cpu", NUMBER), KEY_MEMBER("task", TASK)},                    \
          .key.joined_name = "cpu_and_task", .parts = {"ns"})                                      \
    FIELD(FIELD_ASLEEP_FOR_NS, .csv = 132, .name = "asleep_for_ns", .kind = FIELD_GAUGE,           \
          .keeps_largest = true, .unit = UNIT_NS,                                                  \
          .help = "how long the sleep that is going on has lasted; of threads, the longest",       \
          .column = "asleep_for", .title = "ASLEEP")                                               \
    FIELD(FIELD_WAITS_FOR, .csv = 133, .name = "waits_for", .kind = FIELD_BREAKDOWN,               \
          .help = "time asleep, by whom or what it was waiting for",                               \
          WAIT_EDGE_KEY, .prometheus = "waits_for",                                                \
          .parts = {"count", "blocked_ns", "ns"})                                                  \
    /* Only of a sleep that is going on and has lasted: see model/sleep_stack.h. */                \
    FIELD(FIELD_ASLEEP_AT, .csv = 145, .name = "asleep_at", .kind = FIELD_BREAKDOWN,               \
          .help = "time in a sleep that has not ended, by its call stack",                         \
          .key.members = {KEY_MEMBER("function", TEXT), KEY_MEMBER("stack", TEXT)},                \
          .parts = {"ns"})                                                                         \
    FIELD(FIELD_WAITS_FOR_EARLIER, .csv = 135, .name = "waits_for_earlier",                        \
          .kind = FIELD_BREAKDOWN, WAIT_EDGE_KEY, .parts = {"blocked_ns", "ns"},                   \
          .help = "sleep that earlier intervals have as unknown, by what it was waiting for")      \
    FIELD(FIELD_OUTSIDE_PPID, .csv = 134, .name = "outside.ppid", .kind = FIELD_PLACE,             \
          .owner = OWNER_ROW, .help = "its parent; of brief processes, the ancestor that lives on")
/* clang-format on */
